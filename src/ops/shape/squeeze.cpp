#include <algorithm>

#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

// The rank depends on which sizes are 1, so that is decided for those that may be.
std::vector<int64_t> axes_of_size_one(Builder& builder, const Dims& shape) {
  const Symbols& symbols = builder.symbols();
  std::vector<int64_t> axes;
  for (const int64_t axis : all_axes(shape.size())) {
    const Dim excess = shape[axis] - 1;
    const Dim differs = symbols.min(symbols.max(excess, -excess), 1);
    if (builder.decide(differs, "whether a size is 1") == 0) axes.push_back(axis);
  }
  return axes;
}

Values expand(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  auto axes = normalize_axes(integers_or(source.attributes, "axes", {}), input->rank());
  if (axes.empty()) axes = axes_of_size_one(builder, input->shape);
  Dims shape;
  for (const int64_t axis : all_axes(input->rank())) {
    if (std::ranges::count(axes, axis) > 0) {
      builder.require_equal(input->shape[axis], 1, "a squeezed axis must have size 1");
    } else {
      shape.push_back(input->shape[axis]);
    }
  }
  return {reshape(builder, input, std::move(shape))};
}

}  // namespace

void define_squeeze(OpSet& ops) {
  ops.add({
      .name = "Squeeze",
      .inputs = {1, 2},
      .attributes = {{.name = "axes", .role = Role::kAxes, .input = 1}},
      .profile = reshape_profile("Removes axes of size 1."),
      .expand = expand,
  });
}

}  // namespace linnet::ops
