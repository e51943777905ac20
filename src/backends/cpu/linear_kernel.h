// Linear, whose weights are packed from the checkpoint's own type and order.
#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/filter.h"

namespace linnet::cpu {

bool is_tuned_linear(const Node& node);

// Reads the weights of a Linear as float32, a few columns at a time.
class LinearWeights {
 public:
  explicit LinearWeights(const Node& node);

  int64_t depth() const { return weights_.shape[depth_first_ ? 0 : 1]; }
  int64_t columns() const { return weights_.shape[depth_first_ ? 1 : 0]; }

  // They begin at column `range.begin`, and are valid until the next call.
  TapWeights read(Range range);

 private:
  Tensor weights_;
  bool depth_first_;
  std::vector<float> widened_;
};

// Nothing if the weights are to be float32, or do not fit the storage that the node allows.
std::optional<CompiledKernel> lower_compact_linear(const Node& region,
                                                   const kernels::KernelTable& table, Arena& arena);

}  // namespace linnet::cpu
