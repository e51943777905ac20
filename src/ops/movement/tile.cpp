#include "ops/common/expr.h"

namespace linnet::ops {
namespace {

// One axis at a time, so that the rank stays within its limit.
Expr repeat(const Expr& input, size_t axis, const Dim& count) {
  const std::span<const Dim> sizes = input->shape;
  Dims shape = input->shape;
  shape[axis] = shape[axis] * count;
  if (sizes[axis] == 1) return input.expand(shape);
  const Dim outer = product(sizes.first(axis));
  const Dim inner = product(sizes.subspan(axis));
  return input.reshape({outer, 1, inner}).expand({outer, count, inner}).reshape(shape);
}

Values expand(Builder& builder, const SourceNode& source) {
  Expr result = Inputs(builder, source)[0];
  const Dims& repeats = source.attributes.dims("repeats");
  check_count(repeats.size(), result->rank(), "repeats");
  for (size_t axis = repeats.size(); axis-- > 0;) {
    builder.require_at_least(repeats[axis], 0, "an entry of 'repeats' is negative");
    if (repeats[axis] != 1) result = repeat(result, axis, repeats[axis]);
  }
  return {result};
}

}  // namespace

void define_tile(OpSet& ops) {
  ops.add({
      .name = "Tile",
      .inputs = {2, 2},
      .attributes = {{.name = "repeats", .input = 1, .symbolic = true}},
      .profile = movement_profile("Repeats a tensor along each axis."),
      .expand = expand,
  });
}

}  // namespace linnet::ops
