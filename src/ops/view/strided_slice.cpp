#include "base/strided.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

// Whoever makes the node keeps its positions inside the input.
void infer(ShapeRule& rule) {
  const Value& input = rule.input(0);
  for (const std::string_view name : {"starts", "steps", "shape"}) {
    check_count(rule.attributes().dims(name).size(), input.rank(), name);
  }
  rule.set_output(0, input.dtype, rule.attributes().dims("shape"));
}

void run(const Call& call) {
  const TensorView& input = call.input(0);
  const TensorView& output = call.output();
  const Dims& starts = call.attributes.dims("starts");
  const Dims& steps = call.attributes.dims("steps");
  Shape strides = input.shape.strides();
  int64_t offset = 0;
  for (size_t axis = 0; axis < strides.rank(); ++axis) {
    offset += starts[axis].evaluate(call.symbols) * strides[axis];
    strides[axis] *= steps[axis].evaluate(call.symbols);
  }
  const size_t size = size_of(input.dtype);
  copy_strided(size, output.shape, input.bytes() + offset * size, strides, output.data,
               output.shape.strides());
}

AxisMap view(const Node& node) {
  AxisMap map{.starts = node.attributes.dims("starts")};
  for (const Dim& step : node.attributes.dims("steps")) {
    map.axes.push_back({static_cast<int>(map.axes.size()), step});
  }
  return map;
}

Access access(const Node& node, size_t /*input*/, size_t axis) {
  const std::optional<int64_t> start = node.attributes.dims("starts")[axis].constant();
  const std::optional<int64_t> step = node.attributes.dims("steps")[axis].constant();
  if (!start || !step || *step < 1) return Access::whole();
  const bool all =
      *start == 0 && *step == 1 && node.output()->shape[axis] == node.inputs[0]->shape[axis];
  return all ? Access::same(axis) : strided_access(axis, *start, *step);
}

}  // namespace

void define_strided_slice(OpSet& ops) {
  ops.add({
      .name = "StridedSlice",
      .internal = true,
      .attributes = {{.name = "starts", .role = Role::kPerAxis, .symbolic = true},
                     {.name = "steps", .role = Role::kPerAxis, .symbolic = true},
                     {.name = "shape", .role = Role::kPerAxis, .symbolic = true}},
      .profile = view_profile("Takes evenly spaced positions along every axis.", access),
      .infer = infer,
      .run = run,
      .view = view,
      .follows_layout = true,
  });
}

}  // namespace linnet::ops
