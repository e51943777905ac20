#include "ops/common/indices.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

size_t batch_axes(const Attributes& attributes) {
  const int64_t count = attributes.integer("batch_dims", 0);
  if (count < 0) fail(ErrorCode::kModel, "'batch_dims' must not be negative, but is {}", count);
  return count;
}

void infer(ShapeRule& rule) {
  rule.set_output(0, rule.input(0).dtype, shape_of_blocks(rule, batch_axes(rule.attributes())));
}

void run(const Call& call) {
  const TensorView& data = call.input(0);
  const std::span<const int64_t> blocks =
      load_blocks(call, call.input(1), data.shape, batch_axes(call.attributes));
  gather_blocks(data.bytes(), blocks, call.output().byte_size() / blocks.size(),
                call.output().bytes());
}

Access access(const Node& node, size_t input, size_t axis) {
  if (axis < batch_axes(node.attributes)) return Access::same(axis);
  const bool within_block = axis + 1 >= node.inputs[1]->rank();
  if (input == 1) return within_block ? Access::whole() : Access::same(axis);
  if (!within_block) return Access::whole();
  return Access::same(axis + node.inputs[0]->rank() - node.output()->rank());
}

}  // namespace

void define_gather_nd(OpSet& ops) {
  ops.add({
      .name = "GatherND",
      .inputs = {2, 2},
      .attributes = {{"batch_dims"}},
      .profile = movement_profile("Takes the blocks that rows of indices name.", access),
      .infer = infer,
      .run = run,
  });
}

}  // namespace linnet::ops
