#pragma once

#include <functional>
#include <vector>

#include "base/range.h"

namespace linnet::kernels::compact {

struct WeightColumns {
  const float* data = nullptr;
  int64_t step_stride = 0;
  int64_t column_stride = 0;
};

// A factor for each step of depth, which makes its weights about as large as the others'. Those of
// a group share a scale, so small ones would be rounded coarsely, and small weights tend to meet
// large inputs. The input is divided by the same factors.
std::vector<float> equalizing_factors(int64_t depth, int64_t columns,
                                      const std::function<WeightColumns(Range columns)>& read);

}  // namespace linnet::kernels::compact
