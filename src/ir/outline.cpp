#include "ir/outline.h"

#include "base/error.h"

namespace linnet {

Outline Outline::of(const Value& value) {
  if (value.container) return *value.container;
  return {.dtype = value.dtype, .sizes = {value.shape.begin(), value.shape.end()}};
}

Outline Outline::of_empty(Container container, DType dtype) {
  return {container, dtype, Rank::kNoTensors};
}

Outline Outline::as(Container other) const { return {other, dtype, rank, sizes}; }

Outline Outline::with_sizes(
    const std::function<std::optional<Dim>(const Dim&)>& replacement) const {
  Outline result = *this;
  for (std::optional<Dim>& size : result.sizes) {
    if (size) size = replacement(*size);
  }
  return result;
}

std::optional<Outline> join(const Outline& a, const Outline& b) {
  if (a.container != b.container) return std::nullopt;
  if (b.rank == Outline::Rank::kNoTensors) return a;
  if (a.rank == Outline::Rank::kNoTensors) return b;
  if (a.dtype != b.dtype) {
    fail(ErrorCode::kModel, "the element types {} and {} must be the same", name_of(a.dtype),
         name_of(b.dtype));
  }
  if (a.rank != b.rank || a.sizes.size() != b.sizes.size()) {
    if (a.container == Container::kNone) return std::nullopt;
    return Outline{a.container, a.dtype, Outline::Rank::kMixed};
  }
  Outline result = a;
  for (size_t axis = 0; axis < a.sizes.size(); ++axis) {
    if (a.sizes[axis] != b.sizes[axis]) result.sizes[axis].reset();
  }
  return result;
}

void set_output(ShapeRule& rule, size_t index, const Outline& outline) {
  Dims shape;
  if (outline.container == Container::kNone) {
    for (const std::optional<Dim>& size : outline.sizes) {
      shape.push_back(size ? *size : rule.measured_size());
    }
  } else {
    rule.node().output(index)->container = std::make_shared<const Outline>(outline);
  }
  rule.set_output(index, outline.dtype, std::move(shape));
}

}  // namespace linnet
