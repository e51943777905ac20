#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace linnet::passes {

// A contraction's weights as whole numbers, with the output channels first.
struct IntegerWeights {
  Value* stored = nullptr;    // the model's own constant, if that will do
  Tensor centred;             // otherwise these, as int8 if they all fit and else as int16
  std::vector<float> scales;  // for each output channel
  int64_t largest_sum = 0;    // in magnitude, with codes less their zero
};

// Whether it is a convolution or a matrix product whose weights are constant 8-bit codes.
bool has_integer_weights(const Node& node);

// For such a node. Nothing if a scale varies within an output channel, or a sum might overflow.
std::optional<IntegerWeights> integer_weights_of(const Node& node);

}  // namespace linnet::passes
