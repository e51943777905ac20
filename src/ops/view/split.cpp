#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

Dims part_sizes(const SourceNode& source, const Dim& size) {
  const Attributes& attributes = source.attributes;
  const auto count = static_cast<int64_t>(source.output_count);
  if (attributes.integer("num_outputs", count) != count) {
    fail(ErrorCode::kModel, "'num_outputs' is {}, but the node has {} outputs",
         attributes.integer("num_outputs"), count);
  }
  if (attributes.has("split") && !attributes.dims("split").empty()) {
    check_count(attributes.dims("split").size(), source.output_count, "split");
    return attributes.dims("split");
  }
  // Only with `num_outputs` may the last part be smaller.
  if (!attributes.has("num_outputs")) return Dims(count, floor_div(size, count));
  Dims parts(count, ceil_div(size, count));
  parts.back() = size - parts.front() * (count - 1);
  return parts;
}

Values expand(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  const int64_t axis = axis_attribute(source, 0, input->rank());
  const Dims parts = part_sizes(source, input->shape[axis]);
  Dim total = 0;
  for (const Dim& part : parts) {
    builder.require_at_least(part, 0, "a part has a negative size");
    total = total + part;
  }
  builder.require_equal(total, input->shape[axis], "the parts do not add up to the axis");

  Values outputs;
  Dim start = 0;
  for (const Dim& part : parts) {
    outputs.push_back(SliceOf(input).take(axis, start, part).add_to(builder));
    start = start + part;
  }
  return outputs;
}

}  // namespace

void define_split(OpSet& ops) {
  ops.add({
      .name = "Split",
      .inputs = {1, 2},
      .outputs = {1, Arity::kMany},
      .attributes = {{"axis", Role::kAxes},
                     {.name = "split", .input = 1, .symbolic = true},
                     {"num_outputs"}},
      .profile = view_profile("Cuts a tensor into parts along an axis."),
      .expand = expand,
  });
}

}  // namespace linnet::ops
