#include "ops/common/quantization.h"

#include <algorithm>
#include <array>
#include <list>

namespace linnet::ops {
namespace {

Value* add_linear(Builder& builder, std::string_view op, Value* input,
                  const Quantization& quantization, DType to) {
  return add_from_source(builder, op, {input, quantization.scale, quantization.zero_point},
                         {{"axis", quantization.axis},
                          {"block_size", quantization.block_size},
                          {"keeps_codes", int64_t{0}},
                          {"output_dtype", onnx_code(to)}});
}

}  // namespace

Quantization per_tensor(Builder& builder, const SourceNode& source, size_t first) {
  Value* zero_point = optional_input(source, first + 1);
  return {as_scalar(builder, required_input(source, first), "a scale"),
          zero_point != nullptr ? as_scalar(builder, zero_point, "a zero point") : nullptr};
}

Value* quantize(Builder& builder, Value* reals, const Quantization& quantization, DType to) {
  return add_linear(builder, "QuantizeLinear", reals, quantization, to);
}

Value* dequantize(Builder& builder, Value* codes, const Quantization& quantization, DType to) {
  return add_linear(builder, "DequantizeLinear", codes, quantization, to);
}

Quantization dynamic_quantization(Builder& builder, Value* reals) {
  const Values chosen = builder.add(builder.ops().get("ChooseQuantization"), {reals}, {}, 2);
  return {chosen[0], chosen[1]};
}

Value* filled_like(Builder& builder, const Value& parameter, DType dtype, double number) {
  Value* scalar = builder.scalar(dtype, number);
  const Attributes attributes = {{"shape", parameter.shape}};
  return parameter.constant
             ? add_decoder(builder, "Expand", {scalar}, attributes, dtype, parameter.shape)
             : builder.add("Expand", {scalar}, attributes);
}

Value* add_decoder(Builder& builder, std::string_view op, const Values& inputs,
                   const Attributes& attributes, DType dtype, const Dims& shape) {
  const std::optional<Shape> sizes = Value{.shape = shape}.static_shape();
  const auto is_constant = [](const Value* input) { return input->constant.has_value(); };
  if (!sizes || !std::ranges::all_of(inputs, is_constant))
    return builder.add(op, inputs, attributes);
  std::list<Tensor> loaded;
  std::vector<const TensorView*> encoded;
  for (const Value* input : inputs)
    encoded.push_back(&loaded.emplace_back(input->constant->load()));
  const Tensor decoded(dtype, *sizes);
  const std::array<const TensorView*, 1> outputs = {&decoded};
  Arena scratch;
  if (decoded.elements() > 0)
    builder.ops().get(op).run({attributes, encoded, outputs, {}, scratch});
  return builder.constant(decoded);
}

}  // namespace linnet::ops
