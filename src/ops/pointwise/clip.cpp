#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

// An attribute before opset 11, and an input since. Null if there is none.
Value* bound(Builder& builder, const SourceNode& source, std::string_view name, size_t input) {
  if (Value* given = optional_input(source, input)) return as_scalar(builder, given, "a bound");
  if (!source.attributes.has(name)) return nullptr;
  return builder.scalar(source.inputs[0]->dtype, source.attributes.real(name, 0));
}

Values expand(Builder& builder, const SourceNode& source) {
  Value* result = required_input(source, 0);
  if (Value* low = bound(builder, source, "min", 1)) result = builder.add("Max", {result, low});
  if (Value* high = bound(builder, source, "max", 2)) result = builder.add("Min", {result, high});
  return {result};
}

}  // namespace

void define_clip(OpSet& ops) {
  ops.add({
      .name = "Clip",
      .inputs = {1, 3},
      .attributes = {{"min"}, {"max"}},
      .profile = pointwise_profile("Limits each element to an interval."),
      .expand = expand,
  });
}

}  // namespace linnet::ops
