// The convolutions that ONNX Runtime's optimiser writes. They become standard nodes again, which
// the passes then fuse and lay out for the backend in use.
#include <algorithm>
#include <array>

#include "ops/common/convolution.h"

namespace linnet::ops {
namespace {

struct Activation {
  std::string_view op;
  std::array<std::string_view, 2> parameters = {};  // the attributes that `activation_params` are
};

constexpr std::array<Activation, 7> kActivations = {{
    {"Relu"},
    {"Tanh"},
    {"Sigmoid"},
    {"HardSwish"},
    {"LeakyRelu", {"alpha"}},
    {"Clip", {"min", "max"}},
    {"HardSigmoid", {"alpha", "beta"}},
}};

Value* add_standard(Builder& builder, std::string_view op, Values inputs, Attributes attributes) {
  return builder.add_source(builder.ops().get(op), {std::move(inputs), std::move(attributes)})[0];
}

Value* activate(Builder& builder, Value* value, const Attributes& given) {
  const std::string_view name = given.text("activation", "");
  if (name.empty()) return value;
  const auto* activation = std::ranges::find(kActivations, name, &Activation::op);
  if (activation == kActivations.end()) {
    fail(ErrorCode::kNotImplemented, "the activation '{}' is not supported", name);
  }
  const size_t count = 2 - std::ranges::count(activation->parameters, "");
  Attributes attributes;
  for (size_t i = 0; i < count; ++i) {
    const std::vector<float>& parameters = given.reals("activation_params");
    check_count(parameters.size(), count, "activation_params");
    attributes.set(activation->parameters[i], parameters[i]);
  }
  return add_standard(builder, name, {value}, std::move(attributes));
}

Values expand_fused(Builder& builder, const SourceNode& source) {
  const Values inputs = {required_input(source, 0), required_input(source, 1),
                         optional_input(source, 2)};
  Value* result = add_standard(builder, "Conv", inputs, source.attributes);
  if (Value* addend = optional_input(source, 3)) result = builder.add("Add", {result, addend});
  return {activate(builder, result, source.attributes)};
}

// Moves the last axis to second place, or back.
Value* move_channels(Builder& builder, Value* value, bool to_last) {
  check_rank_at_least(*value, 3, "an operand");
  std::vector<int64_t> order = all_axes(value->rank());
  std::rotate(order.begin() + 1, to_last ? order.begin() + 2 : order.end() - 1, order.end());
  return builder.add("Transpose", {value}, {{"perm", to_dims(order)}});
}

Values expand_channels_last(Builder& builder, const SourceNode& source) {
  const Values inputs = {move_channels(builder, required_input(source, 0), false),
                         move_channels(builder, required_input(source, 1), false),
                         optional_input(source, 2)};
  return {move_channels(builder, add_standard(builder, "Conv", inputs, source.attributes), true)};
}

}  // namespace

void define_fused_conv(OpSet& ops) {
  std::vector<AttributeDef> attributes = convolution_attributes();
  ops.add({
      .name = "com.microsoft.NhwcConv",
      .inputs = {2, 3},
      .attributes = attributes,
      .profile = contraction_profile("Conv with the channels last, in the weights too.", nullptr,
                                     {"direct", "depthwise", "packed_gemm", "winograd"}),
      .expand = expand_channels_last,
  });
  attributes.insert(attributes.end(), {{"activation"}, {"activation_params"}});
  ops.add({
      .name = "com.microsoft.FusedConv",
      .inputs = {2, 4},
      .attributes = std::move(attributes),
      .profile = contraction_profile("Conv, then an optional addend and an activation.", nullptr,
                                     {"direct", "depthwise", "packed_gemm", "winograd"}),
      .expand = expand_fused,
  });
}

}  // namespace linnet::ops
