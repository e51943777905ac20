#include <utility>

#include "base/strided.h"
#include "ops/common/indices.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

Values expand(Builder& builder, const SourceNode& source) {
  const int64_t axis = axis_attribute(source, 0, required_input(source, 0)->rank());
  return {builder.add("GatherElements", source.inputs, {{"axis", axis}})};
}

void infer(ShapeRule& rule) {
  const Value& data = rule.input(0);
  const Value& indices = rule.input(1);
  input_type(rule, 1, Types::kIndices);
  const size_t indexed = canonical_axis(rule.attributes().integer("axis"), data.rank());
  if (indices.rank() != data.rank()) {
    fail(ErrorCode::kModel, "the data has rank {}, but the indices have rank {}", data.rank(),
         indices.rank());
  }
  for (size_t axis = 0; axis < data.rank(); ++axis) {
    if (axis == indexed) continue;
    rule.require_at_least(data.shape[axis], indices.shape[axis],
                          "the data is smaller than the indices on an axis that is not indexed");
  }
  rule.set_output(0, data.dtype, indices.shape);
}

void run(const Call& call) {
  const TensorView& data = call.input(0);
  const Shape& shape = call.output().shape;
  const size_t axis = call.attributes.integer("axis");
  const std::span<int64_t> offsets = load_positions(call, call.input(1), data.shape[axis]);
  Shape strides = data.shape.strides();
  const int64_t indexed_stride = std::exchange(strides[axis], 0);
  Shape index = Shape::filled(shape.rank(), 0);
  for (int64_t& offset : offsets) {
    offset = offset * indexed_stride + offset_of(index, strides);
    next_index(index, shape, shape.rank());
  }
  gather_blocks(data.bytes(), offsets, size_of(data.dtype), call.output().bytes());
}

Access access(const Node& node, size_t input, size_t axis) {
  if (input == 1) return Access::same(axis);
  if (std::cmp_equal(axis, node.attributes.integer("axis"))) return Access::whole();
  const bool all = node.inputs[0]->shape[axis] == node.output()->shape[axis];
  return all ? Access::same(axis) : strided_access(axis, 0, 1);
}

}  // namespace

void define_gather_elements(OpSet& ops) {
  ops.add({
      .name = "GatherElements",
      .inputs = {2, 2},
      .attributes = {{"axis", Role::kAxes}},
      .profile = movement_profile("Takes one position along an axis for each element.", access),
      .expand = expand,
      .infer = infer,
      .run = run,
  });
}

}  // namespace linnet::ops
