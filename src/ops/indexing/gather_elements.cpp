#include <utility>

#include "ops/common/indices.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

Values expand(Builder& builder, const SourceNode& source) {
  const int64_t axis = axis_attribute(source, 0, required_input(source, 0)->rank());
  return {builder.add("GatherElements", source.inputs, {{"axis", axis}})};
}

void infer(ShapeRule& rule) {
  check_element_indices(rule);
  rule.set_output(0, rule.input(0).dtype, rule.input(1).shape);
}

void run(const Call& call) {
  const TensorView& data = call.input(0);
  gather_blocks(data.bytes(), load_element_offsets(call), size_of(data.dtype),
                call.output().bytes());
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
