#include <algorithm>

#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

Values expand(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  const std::vector<int64_t> given = source.attributes.integers("axes");
  const size_t rank = input->rank() + given.size();
  if (rank > kMaxRank) {
    fail(ErrorCode::kNotImplemented, "the output has more than {} axes, the limit", kMaxRank);
  }
  std::vector<int64_t> axes = normalize_axes(given, rank);
  std::ranges::sort(axes);
  Dims shape = input->shape;
  for (const int64_t axis : axes) shape.insert(shape.begin() + axis, Dim(1));
  return {reshape(builder, input, std::move(shape))};
}

}  // namespace

void define_unsqueeze(OpSet& ops) {
  ops.add({
      .name = "Unsqueeze",
      .inputs = {1, 2},
      .attributes = {{.name = "axes", .role = Role::kAxes, .input = 1}},
      .profile = reshape_profile("Inserts axes of size 1."),
      .expand = expand,
  });
}

}  // namespace linnet::ops
