#include "ops/common/elements.h"
#include "ops/common/indices.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

// One index that is known from shapes alone is a slice, which later passes can see through.
Value* take_position(Builder& builder, Value* data, int64_t axis, const Dim& index) {
  const Dim& size = data->shape[axis];
  builder.require_at_least(index, -size, "the index is before the start of the axis");
  builder.require_at_least(size - 1, index, "the index is past the end of the axis");
  const Dim position = position_of(builder.symbols(), index, size);
  Dims shape = data->shape;
  shape.erase(shape.begin() + axis);
  return reshape(builder, SliceOf(data).take(axis, position, 1).add_to(builder), std::move(shape));
}

Values expand(Builder& builder, const SourceNode& source) {
  Value* data = required_input(source, 0);
  Value* indices = required_input(source, 1);
  const int64_t axis = axis_attribute(source, 0, data->rank());
  if (indices->rank() == 0 && indices->contents && is_signed_integer(indices->dtype)) {
    return {take_position(builder, data, axis, indices->contents->front())};
  }
  return {builder.add("Gather", {data, indices}, {{"axis", axis}})};
}

void infer(ShapeRule& rule) {
  const Value& data = rule.input(0);
  input_type(rule, 1, Types::kIndices);
  const size_t axis = canonical_axis(rule.attributes().integer("axis"), data.rank());
  const Dims front = joined(sizes_between(data.shape, 0, axis), rule.input(1).shape);
  rule.set_output(0, data.dtype, joined(front, sizes_between(data.shape, axis + 1, data.rank())));
}

void run(const Call& call) {
  const TensorView& data = call.input(0);
  const AroundAxis around(data.shape, call.attributes.integer("axis"));
  const std::span<const int64_t> positions = load_positions(call, call.input(1), around.length);
  const size_t block_bytes = around.inner * size_of(data.dtype);
  for (int64_t outer = 0; outer < around.outer; ++outer) {
    gather_blocks(data.bytes() + outer * around.length * block_bytes, positions, block_bytes,
                  call.output().bytes() + outer * positions.size() * block_bytes);
  }
}

Access access(const Node& node, size_t input, size_t axis) {
  const size_t first = node.attributes.integer("axis");
  const size_t index_rank = node.inputs[1]->rank();
  if (axis >= first && axis < first + index_rank) {
    return input == 1 ? Access::same(axis - first) : Access::whole();
  }
  if (input == 1) return Access::whole();
  return Access::same(axis < first ? axis : axis + 1 - index_rank);
}

}  // namespace

void define_gather(OpSet& ops) {
  ops.add({
      .name = "Gather",
      .inputs = {2, 2},
      .attributes = {{"axis", Role::kAxes}},
      .profile = movement_profile("Takes the listed positions along an axis.", access),
      .expand = expand,
      .infer = infer,
      .run = run,
  });
}

}  // namespace linnet::ops
