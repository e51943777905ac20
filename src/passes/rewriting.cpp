#include "passes/rewriting.h"

#include <algorithm>

namespace linnet::passes {

Permutation inverse(const Permutation& permutation) {
  Permutation result(permutation.size());
  for (size_t axis = 0; axis < permutation.size(); ++axis) {
    result[permutation[axis]] = static_cast<int64_t>(axis);
  }
  return result;
}

bool keeps_order(const Dims& shape, const Permutation& permutation) {
  Permutation moved = permutation;
  std::erase_if(moved, [&](int64_t axis) { return shape[axis] == 1; });
  return std::ranges::is_sorted(moved);
}

Node* produced_by(const Value* value, std::string_view op) {
  Node* producer = value != nullptr ? value->producer : nullptr;
  return producer != nullptr && producer->is(op) ? producer : nullptr;
}

const Node* zero_padding(const Value* value) {
  const Node* pad = produced_by(value, "Pad");
  if (pad == nullptr || pad->attributes.text("mode", "constant") != "constant") return nullptr;
  return !pad->has_input(1) || pad->inputs[1]->scalar() == 0 ? pad : nullptr;
}

Value* reshaped(Builder& builder, Value* value, const Dims& shape) {
  if (value->shape == shape) return value;
  if (const Node* inner = produced_by(value, "Reshape")) {
    return reshaped(builder, inner->inputs[0], shape);
  }
  return builder.add("Reshape", {value}, {{"shape", shape}});
}

Value* transposed(Builder& builder, Value* value, const Permutation& permutation) {
  Permutation total = permutation;
  if (const Node* inner = produced_by(value, "Transpose")) {
    const Permutation first = inner->attributes.integers("perm");
    for (int64_t& axis : total) axis = first[axis];
    value = inner->inputs[0];
  }
  if (std::ranges::is_sorted(total)) return value;
  return builder.add("Transpose", {value}, {{"perm", to_dims(total)}});
}

Value* with_rank(Builder& builder, Value* value, size_t rank) {
  Dims shape(rank - value->rank(), 1);
  shape.insert(shape.end(), value->shape.begin(), value->shape.end());
  return reshaped(builder, value, shape);
}

}  // namespace linnet::passes
