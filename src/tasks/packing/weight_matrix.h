// A tensor of weights, laid out for pruning and rounding.
#pragma once

#include <span>
#include <vector>

#include "ir/coded_elements.h"
#include "tasks/packing/input_moments.h"

namespace linnet::packing {

struct WeightMatrix {
  // The constant is of float32, float16 or bfloat16.
  WeightMatrix(const Constant& weights, const MatrixLayout& matrix_layout);

  std::span<const float> column(int64_t index) const {
    return std::span(values).subspan(index * layout.depth(), layout.depth());
  }

  // Infinite if any weight is not finite.
  float largest_magnitude() const;

  // Makes zeros of this share of the blocks in each panel of columns, so that no output loses all
  // its weights, and threads that share out panels get equal work. Those go that cost the least,
  // and the others make up for them; with nothing known of the inputs, those of the least energy.
  void prune(double fraction, const Compensation& compensation);

  MatrixLayout layout;
  std::vector<float> values;  // [column][step]
  std::vector<bool> kept;     // as in lef::CodedMatrix
};

}  // namespace linnet::packing
