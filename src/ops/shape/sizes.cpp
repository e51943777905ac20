// Sizes as tensors: Shape and Size, and the node that both become.
#include <algorithm>

#include "ops/common/elements.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

Value* add_sizes(Builder& builder, Dims values, Dims shape) {
  return builder.add(
      "Sizes", {},
      {{"values", std::move(values)}, {"shape", std::move(shape)}, {"to", onnx_code(DType::kI64)}});
}

Values expand_shape(Builder& builder, const SourceNode& source) {
  const Dims& shape = required_input(source, 0)->shape;
  const int64_t rank = std::ssize(shape);
  const auto clamped = [&](int64_t axis) {
    return std::clamp<int64_t>(axis < 0 ? axis + rank : axis, 0, rank);
  };
  const int64_t first = clamped(source.attributes.integer("start", 0));
  const int64_t last = std::max(first, clamped(source.attributes.integer("end", rank)));
  return {add_sizes(builder, sizes_between(shape, first, last), {Dim(last - first)})};
}

Values expand_size(Builder& builder, const SourceNode& source) {
  return {add_sizes(builder, {product(required_input(source, 0)->shape)}, {})};
}

void infer(ShapeRule& rule) {
  const Dims& values = rule.attributes().dims("values");
  const Shape shape(rule.attributes().integers("shape"));
  check_count(values.size(), shape.checked_elements(), "values");
  rule.set_output(0, type_attribute(rule.attributes(), "to"), rule.attributes().dims("shape"));
  if (std::ssize(values) <= kMaxContents) rule.set_contents(0, values);
}

void run(const Call& call) {
  const Dims& expressions = call.attributes.dims("values");
  const std::span<int64_t> values = call.scratch.take<int64_t>(std::ssize(expressions));
  for (size_t i = 0; i < values.size(); ++i) values[i] = expressions[i].evaluate(call.symbols);
  store(values, call.output());
}

}  // namespace

void define_sizes(OpSet& ops) {
  ops.add({
      .name = "Shape",
      .attributes = {{"start"}, {"end"}},
      .profile = generator_profile("Lists the sizes of a tensor's axes."),
      .expand = expand_shape,
  });
  ops.add({
      .name = "Size",
      .profile = generator_profile("Counts a tensor's elements."),
      .expand = expand_size,
  });
  ops.add({
      .name = "Sizes",
      .internal = true,
      .inputs = {0, 0},
      .attributes = {{.name = "values", .symbolic = true}, {"shape"}, {"to"}},
      .profile = generator_profile("Writes expressions of sizes into a tensor."),
      .infer = infer,
      .run = run,
  });
}

}  // namespace linnet::ops
