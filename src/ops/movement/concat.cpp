#include "base/strided.h"
#include "ops/common/elements.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

Values expand(Builder& builder, const SourceNode& source) {
  const size_t axis =
      normalize_axis(source.attributes.integer("axis"), required_input(source, 0)->rank());
  if (source.inputs.size() == 1) return {source.inputs[0]};
  return {builder.add("Concat", source.inputs, {{"axis", static_cast<int64_t>(axis)}})};
}

void infer(ShapeRule& rule) {
  Dims shape = rule.input(0).shape;
  const size_t joined_axis = canonical_axis(rule.attributes().integer("axis"), shape.size());
  for (size_t index = 1; index < rule.input_count(); ++index) {
    const Dims& part = rule.input(index).shape;
    if (part.size() != shape.size()) {
      fail(ErrorCode::kModel, "input 0 has rank {}, but input {} has rank {}", shape.size(), index,
           part.size());
    }
    for (size_t axis = 0; axis < shape.size(); ++axis) {
      if (axis == joined_axis) {
        shape[axis] = shape[axis] + part[axis];
        continue;
      }
      rule.require_equal(shape[axis], part[axis],
                         "the inputs differ on an axis that is not joined");
      if (part[axis].is_constant()) shape[axis] = part[axis];
    }
  }
  rule.set_output(0, common_type(rule, Types::kAny), std::move(shape));
}

void run(const Call& call) {
  const TensorView& output = call.output();
  const size_t axis = call.attributes.integer("axis");
  const AroundAxis around(output.shape, axis);
  const size_t size = size_of(output.dtype);
  std::byte* target = output.bytes();
  for (const TensorView* part : call.inputs) {
    const int64_t width = part->shape[axis] * around.inner;
    copy_strided(size, {around.outer, width}, part->data, {width, 1}, target,
                 {around.length * around.inner, 1});
    target += width * size;
  }
}

}  // namespace

void define_concat(OpSet& ops) {
  ops.add({
      .name = "Concat",
      .inputs = {1, Arity::kMany},
      .attributes = {{"axis", Role::kAxes}},
      .profile = movement_profile("Joins tensors along an axis.", same_except_on_axis),
      .expand = expand,
      .infer = infer,
      .run = run,
      .data_inputs = Arity::kMany,
      .follows_layout = true,
  });
}

}  // namespace linnet::ops
