#include <algorithm>
#include <array>

#include "formats/blueprint/operation.h"

namespace linnet::blueprint {
namespace {

Expr input_of(const Operation& operation) { return operation.reshaped(operation.real()); }

Expr binary(const Operation& operation, std::string_view op) {
  const Expr first = operation.operand(operation.either({"a", "input"}));
  return first.apply(op, operation.operand("b"));
}

Expr add(const Operation& operation) { return operation.activated(binary(operation, "Add")); }
Expr multiply(const Operation& operation) { return binary(operation, "Mul"); }
Expr subtract(const Operation& operation) { return binary(operation, "Sub"); }
Expr divide(const Operation& operation) { return binary(operation, "Div"); }

Expr relu(const Operation& operation) { return input_of(operation).apply("Relu"); }
Expr sigmoid(const Operation& operation) { return input_of(operation).apply("Sigmoid"); }
Expr hyperbolic_tangent(const Operation& operation) { return input_of(operation).apply("Tanh"); }
Expr hard_swish(const Operation& operation) { return input_of(operation).apply("HardSwish"); }

Expr silu(const Operation& operation) {
  const Expr x = input_of(operation);
  return x * x.apply("Sigmoid");
}

Expr gelu(const Operation& operation) {
  return input_of(operation).apply("Gelu", {{"approximate", "tanh"}});
}

Expr hard_sigmoid(const Operation& operation) {
  return input_of(operation).apply("HardSigmoid", {{"alpha", 1.0F / 6}, {"beta", 0.5F}});
}

Expr leaky_relu(const Operation& operation) {
  return input_of(operation).apply("LeakyRelu", {{"alpha", operation.number("alpha", 0.01)}});
}

Expr prelu(const Operation& operation) {
  const std::string_view port = operation.either({"weight", "slope"});
  const Shape& input = operation.info().shape;
  const int64_t count = operation.info(port).shape.elements();
  const auto has_channels = [&](ImageLayout layout) {
    return static_cast<int>(input[layout.channels()] == count);
  };
  const bool is_last = count == 1 || input.rank() != 4 ||
                       ImageLayout::best(operation, has_channels).is_channels_last;
  const Expr slopes = is_last ? operation.one_or_vector(port, input.rank() > 0 ? input.back() : 1)
                              : operation.vector(port, count).reshape({count, 1, 1});
  return operation.reshaped(
      operation.real().apply("PRelu", count == 1 ? slopes.reshape({}) : slopes));
}

Expr clip(const Operation& operation) {
  Expr x = input_of(operation);
  for (const auto& [bound, op] : {std::pair("min", "Max"), std::pair("max", "Min")}) {
    if (operation.has(bound)) {
      x = x.apply(op, operation.scalar(bound, 0));
    } else if (operation.param(bound).present()) {
      x = x.apply(op, x.scalar(operation.number(bound, 0)));
    }
  }
  return x;
}

Expr where(const Operation& operation) {
  const Expr condition = operation.operand(operation.either({"cond", "condition"}));
  const Expr if_true = operation.operand(operation.either({"x", "a"}));
  const Expr if_false = operation.operand(operation.either({"y", "b"}));
  return condition.apply("Equal", condition.scalar(0)).choose(if_false, if_true);
}

Expr cast(const Operation& operation) {
  // By name or by ONNX's code, as JSON.
  constexpr std::array<std::string_view, 7> kIntegers = {
      R"("int8")", R"("int32")", R"("int64")", "3", "5", "6", "7"};
  const Expr x = input_of(operation);
  if (std::ranges::count(kIntegers, operation.param("to").dump()) == 0) return x;
  return x.apply("Less", x.scalar(0)).choose(x.apply("Ceil"), x.apply("Floor"));
}

constexpr std::array<Operator, 18> kOperators = {{
    {"Add", add, Rows::kElements},
    {"Mul", multiply, Rows::kElements},
    {"Sub", subtract, Rows::kElements},
    {"Div", divide, Rows::kElements},
    {"ReLU", relu, Rows::kElements},
    {"Sigmoid", sigmoid, Rows::kElements},
    {"Tanh", hyperbolic_tangent, Rows::kElements},
    {"SiLU", silu, Rows::kElements},
    {"Swish", silu, Rows::kElements},
    {"GELU", gelu, Rows::kElements},
    {"HardSigmoid", hard_sigmoid, Rows::kElements},
    {"HardSwish", hard_swish, Rows::kElements},
    {"LeakyReLU", leaky_relu, Rows::kElements},
    {"PReLU", prelu, Rows::kLastAxis},
    {"Clip", clip, Rows::kElements},
    {"Where", where, Rows::kElements},
    {"Mask", where, Rows::kElements},
    {"Cast", cast, Rows::kElements},
}};

}  // namespace

std::span<const Operator> elementwise_operators() { return kOperators; }

}  // namespace linnet::blueprint
