#include <algorithm>

#include "base/strided.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

Values expand(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  std::vector<int64_t> reversed = all_axes(input->rank());
  std::ranges::reverse(reversed);
  const auto perm = normalize_axes(integers_or(source.attributes, "perm", reversed), input->rank());
  return {builder.add("Transpose", {input}, {{"perm", to_dims(perm)}})};
}

void infer(ShapeRule& rule) {
  const Value& input = rule.input(0);
  const std::vector<int64_t> perm = rule.attributes().integers("perm");
  check_count(normalize_axes(perm, input.rank()).size(), input.rank(), "perm");
  Dims shape;
  for (const int64_t axis : perm) shape.push_back(input.shape[canonical_axis(axis, input.rank())]);
  rule.set_output(0, input.dtype, std::move(shape));
}

void run(const Call& call) {
  const TensorView& input = call.input(0);
  const TensorView& output = call.output();
  const Shape dense = input.shape.strides();
  Shape strides;
  for (const Dim& axis : call.attributes.dims("perm")) strides.push_back(dense[axis.evaluate({})]);
  copy_strided(size_of(input.dtype), output.shape, input.data, strides, output.data,
               output.shape.strides());
}

AxisMap view(const Node& node) { return AxisMap::transposing(node.attributes.integers("perm")); }

Access access(const Node& node, size_t /*input*/, size_t axis) {
  return Access::same(node.attributes.integers("perm")[axis]);
}

}  // namespace

void define_transpose(OpSet& ops) {
  ops.add({
      .name = "Transpose",
      .attributes = {{"perm"}},
      .profile = view_profile("Puts the axes in another order.", access),
      .expand = expand,
      .infer = infer,
      .run = run,
      .view = view,
  });
}

}  // namespace linnet::ops
