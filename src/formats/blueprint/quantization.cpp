// Every edge holds real numbers, in float32. A tensor that the native engine would store in 8 bits
// is rounded to the values of its codes.
#include <algorithm>
#include <array>

#include "formats/blueprint/operation.h"
#include "ops/common/quantization.h"

namespace linnet::blueprint {
namespace {

using Origin = TensorInfo::Origin;

int64_t read_zero_point(const JsonField& field) { return field.integer(-128, 255, 0); }

Expr real_values(const Expr& codes, const Expr& zero_point, const Expr& scale) {
  return (codes - zero_point) * scale;
}

Expr quantize_linear(const Operation& operation) {
  Expr x = operation.real();
  const float input_scale = operation.number("input_scale", 0);
  if (input_scale > 0 && operation.info().origin == Origin::kInput) {
    const auto zero = static_cast<double>(read_zero_point(operation.param("input_zero_point")));
    x = real_values(x, x.scalar(zero), x.scalar(input_scale));
  }
  return operation.reshaped(rounded_to(x, read_codes(operation.node().params, "output")));
}

Expr dequantize_linear(const Operation& operation) {
  const Expr x = operation.reshaped(operation.real());
  if (operation.info().origin == Origin::kResult) return x;
  const auto setting = [&](const char* name) {
    return operation.scalar(name, operation.has(name) ? 0 : operation.number(name, 0));
  };
  if (!operation.has("scale") && !operation.param("scale").present()) {
    fail(ErrorCode::kModel, "its port 'scale' is missing");
  }
  return real_values(x, setting("zero_point"), setting("scale"));
}

constexpr std::array<Operator, 2> kOperators = {{
    {"QuantizeLinear", quantize_linear, Rows::kElements},
    {"DequantizeLinear", dequantize_linear, Rows::kElements},
}};

}  // namespace

std::span<const Operator> quantization_operators() { return kOperators; }

bool passes_codes_on(const NodeInfo& node) {
  constexpr std::array<std::string_view, 11> kTypes = {
      "Add",     "MaxPool2D", "ResizeNearest2D", "UpsampleNearest2D", "Upsample2x", "Reshape",
      "Flatten", "Squeeze",   "Unsqueeze",       "Identity",          "Dropout"};
  if (node.type == "Resize") return node.params["mode"].dump() == R"("nearest")";
  return std::ranges::find(kTypes, node.type) != kTypes.end();
}

// A tensor takes the codes of the first QConv2D that reads it, and they spread backwards.
void spread_codes(Blueprint& blueprint) {
  const auto offer = [&](TensorId id, const Codes& codes) {
    if (!blueprint.tensors[id].codes) blueprint.tensors[id].codes = codes;
  };
  for (const NodeInfo& node : blueprint.nodes) {
    const std::optional<TensorId> input = node.find("input");
    if (node.type != "QConv2D" || !input) continue;
    try {
      offer(*input, read_codes(node.params, "input"));
    } catch (const Error& error) {
      throw error.within(blueprint.label(node));
    }
  }
  for (auto node = blueprint.nodes.rbegin(); node != blueprint.nodes.rend(); ++node) {
    const std::optional<Codes> codes = blueprint.tensors[node->outputs[0]].codes;
    if (!codes || !passes_codes_on(*node)) continue;
    for (const auto& [port, id] : node->inputs) offer(id, *codes);
  }
}

Codes read_codes(const JsonField& params, const std::string& side) {
  return {params[side + "_scale"].number(1e-30, 1e30),
          read_zero_point(params[side + "_zero_point"])};
}

// The zero point is added before the rounding, since it decides which way a tie goes.
Expr centred_codes(const Expr& reals, const Codes& codes) {
  const auto zero_point = static_cast<double>(codes.zero_point);
  Builder& builder = reals.builder();
  Value* nearest =
      ops::quantize(builder, reals / codes.scale + zero_point, {reals.scalar(1)}, DType::kI8);
  return Expr(builder, nearest).cast(DType::kF32) + -zero_point;
}

Expr rounded_to(const Expr& reals, const Codes& codes) {
  return centred_codes(reals, codes) * codes.scale;
}

}  // namespace linnet::blueprint
