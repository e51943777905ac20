#include <utility>

#include "ops/common/pointwise.h"

namespace linnet::ops {
namespace {

Values expand_cast(Builder& builder, const SourceNode& source) {
  return {cast(builder, required_input(source, 0), type_attribute(source.attributes, "to"))};
}

Values expand_cast_like(Builder& builder, const SourceNode& source) {
  return {cast(builder, required_input(source, 0), required_input(source, 1)->dtype)};
}

void infer(ShapeRule& rule) {
  rule.set_output(0, type_attribute(rule.attributes(), "to"), rule.input(0).shape);
}

void run(const Call& call) {
  const TensorView& input = call.input(0);
  convert(input.dtype, input.data, 1, call.output().dtype, call.output().data, input.elements());
}

SymbolicResult symbolic(Operands x, const Node& node, const Symbols& /*symbols*/) {
  if (!is_integer(node.inputs[0]->dtype) && node.inputs[0]->dtype != DType::kBool) return {};
  const DType to = node.output()->dtype;
  if (to == DType::kI64 || is_float(to)) return x[0];
  // A size is taken to fit, as the model's author took it to.
  if (to == DType::kI32 && std::in_range<int32_t>(x[0].constant().value_or(0))) return x[0];
  return {};
}

}  // namespace

void define_cast(OpSet& ops) {
  // `saturate` and `round_mode` concern only 8-bit floats, which are refused as types.
  OpDef to_type = pointwise({"Cast", 1, infer, "Converts to another element type.", run, symbolic});
  to_type.attributes = {{"to"}, {"saturate"}, {"round_mode"}};
  to_type.expand = expand_cast;
  ops.add(std::move(to_type));

  ops.add({
      .name = "CastLike",
      .inputs = {2, 2},
      .attributes = {{"saturate"}, {"round_mode"}},
      .profile = pointwise_profile("Converts to the element type of another tensor."),
      .expand = expand_cast_like,
  });
}

}  // namespace linnet::ops
