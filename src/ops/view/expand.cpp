#include "base/strided.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

void infer(ShapeRule& rule) {
  const Value& input = rule.input(0);
  rule.set_output(0, input.dtype, rule.broadcast(input.shape, rule.attributes().dims("shape")));
}

void run(const Call& call) {
  const TensorView& input = call.input(0);
  const TensorView& output = call.output();
  copy_strided(size_of(input.dtype), output.shape, input.data,
               broadcast_strides(input.shape, output.shape), output.data, output.shape.strides());
}

AxisMap view(const Node& node) {
  return AxisMap::broadcasting(node.inputs[0]->shape, node.output()->shape);
}

}  // namespace

void define_expand(OpSet& ops) {
  ops.add({
      .name = "Expand",
      .inputs = {2, 2},
      .attributes = {{.name = "shape", .input = 1, .symbolic = true}},
      .profile = view_profile("Broadcasts a tensor against a shape.", broadcast_access),
      .infer = infer,
      .run = run,
      .view = view,
  });
}

}  // namespace linnet::ops
