// Small steps that several passes take.
#pragma once

#include <string_view>
#include <vector>

#include "ir/builder.h"

namespace linnet::passes {

// As Transpose's: axis i of the result is axis permutation[i] of the input.
using Permutation = std::vector<int64_t>;

Permutation inverse(const Permutation& permutation);

// Whether transposing a tensor of this shape leaves its elements in the same order.
bool keeps_order(const Dims& shape, const Permutation& permutation);

// The node that computes `value`, if it is of this operator.
Node* produced_by(const Value* value, std::string_view op);

// The node that computes `value`, if it pads with zeros.
const Node* zero_padding(const Value* value);

// These add no node where none is needed, and merge with one of their own kind before them.
Value* reshaped(Builder& builder, Value* value, const Dims& shape);
Value* transposed(Builder& builder, Value* value, const Permutation& permutation);

// With leading axes of size 1, as broadcasting adds them.
Value* with_rank(Builder& builder, Value* value, size_t rank);

}  // namespace linnet::passes
