#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

Values expand(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  // The cut may also come after the last axis.
  const int64_t axis = source.attributes.integer("axis", 1);
  const size_t cut =
      axis == std::ssize(input->shape) ? input->rank() : normalize_axis(axis, input->rank());
  const std::span<const Dim> sizes = input->shape;
  return {reshape(builder, input, {product(sizes.first(cut)), product(sizes.subspan(cut))})};
}

}  // namespace

void define_flatten(OpSet& ops) {
  ops.add({
      .name = "Flatten",
      .attributes = {{"axis", Role::kAxes}},
      .profile = reshape_profile("Makes a matrix of the axes before and from a given one."),
      .expand = expand,
  });
}

}  // namespace linnet::ops
