#pragma once

#include "ir/builder.h"

namespace linnet::passes {

// Float32 tensors of whole numbers that add up to the result of a MatMulInteger or a ConvInteger.
// Each is a product in which no partial sum passes 2^24, so that it is exact in any order.
struct ExactParts {
  Values parts;  // empty if the product cannot be cut so
  // If not negative, the one part has this further axis, along which it is still to be summed.
  int64_t open_axis = -1;
};

ExactParts exact_parts(Builder& builder, const Node& product);

}  // namespace linnet::passes
