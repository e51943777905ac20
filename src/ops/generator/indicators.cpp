// Operators that mark some positions of their output, by comparing positions with indices.
#include <algorithm>

#include "ops/common/expr.h"

namespace linnet::ops {
namespace {

// True where the position along `axis` is that in `indices`, which has size 1 there.
Expr marks(const Expr& indices, size_t axis, const Dim& length) {
  return indices.apply("Equal", positions(indices.builder(), length, indices->rank() - 1 - axis));
}

Values expand_one_hot(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  const size_t axis = axis_attribute(source, -1, inputs[0]->rank() + 1);
  const Dim depth = tensor_as_size(inputs[1], "the depth");
  builder.require_at_least(depth, 0, "the depth is negative");
  const Expr values = inputs[2].require_shape({2}, "the values");
  Expr indices = inputs[0].cast(DType::kI64).unsqueeze(axis);
  if (source.opset >= 11) {
    const Expr from_the_end = indices + size_as_tensor(builder, depth);
    indices = indices.apply("Less", indices.scalar(0)).choose(from_the_end, indices);
  }
  return {marks(indices, axis, depth).choose(values.slice(0, 1, 1), values.slice(0, 0, 1))};
}

Values expand_eye_like(Builder& builder, const SourceNode& source) {
  const Expr model = Inputs(builder, source)[0].require_rank(2, "input 0");
  const Attributes& attributes = source.attributes;
  const int64_t diagonal = std::clamp(attributes.integer("k", 0), -kMaxElements, kMaxElements);
  const Expr columns = positions(builder, model.size(0), 1) + static_cast<double>(diagonal);
  const DType dtype = attributes.has("dtype") ? type_attribute(attributes, "dtype") : model->dtype;
  return {marks(columns, 1, model.size(1)).cast(dtype)};
}

Values expand_hardmax(Builder& builder, const SourceNode& source) {
  const Expr input = Inputs(builder, source)[0].require_float("input 0");
  const bool one_axis = source.opset >= 13;
  const int64_t axis = axis_attribute(source, one_axis ? -1 : 1, input->rank());
  Expr x = input;
  if (!one_axis) {
    // Older opsets treat all axes from `axis` on as one.
    const std::span<const Dim> sizes = input->shape;
    x = input.reshape(joined(sizes_between(input->shape, 0, axis), {product(sizes.subspan(axis))}));
  }
  const Expr largest = add_from_source(builder, "ArgMax", {x}, {{"axis", axis}});
  return {marks(largest, axis, x.size(axis)).cast(x->dtype).reshape(input->shape)};
}

}  // namespace

void define_indicators(OpSet& ops) {
  ops.add({
      .name = "OneHot",
      .inputs = {3, 3},
      .attributes = {{"axis", Role::kAxes}},
      .profile = generator_profile("Marks the position that each index names along a new axis."),
      .expand = expand_one_hot,
  });
  ops.add({
      .name = "EyeLike",
      .attributes = {{"dtype"}, {"k"}},
      .profile = generator_profile("Makes a matrix with ones on a diagonal, and zeros elsewhere."),
      .expand = expand_eye_like,
  });
  ops.add({
      .name = "Hardmax",
      .attributes = {{"axis", Role::kAxes}},
      .profile = reduction_profile("Marks the first largest element along an axis.", nullptr,
                                   {"find the largest", "mark"}),
      .expand = expand_hardmax,
  });
}

}  // namespace linnet::ops
