// Each idiom is matched backward from its last node. Only that node is replaced, so a step that
// something else reads stays, and is still right.
#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "ir/patch.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace linnet::passes {
namespace {

bool is_about(const Value* value, double expected) {
  const auto scalar = value->scalar();
  return scalar && std::abs(*scalar - expected) <= 1e-7 * std::abs(expected);
}

// For a commutative node: the input beside the one that passes the test.
template <typename Test>
Value* beside(const Node* node, const Test& test) {
  if (node == nullptr) return nullptr;
  if (test(node->inputs[1])) return node->inputs[0];
  return test(node->inputs[0]) ? node->inputs[1] : nullptr;
}

Value* beside_constant(const Node* node, double constant) {
  return beside(node, [&](const Value* value) { return is_about(value, constant); });
}

// The first axis, if the node reduces a run of axes that ends with the last.
std::optional<int64_t> trailing_axes(const Node& reduction) {
  const std::vector<int64_t> axes = reduction.attributes.integers("axes");
  const auto rank = static_cast<int64_t>(reduction.output()->rank());
  if (axes.empty() || axes.front() + std::ssize(axes) != rank) return std::nullopt;
  return axes.front();
}

Value* squared_operand(const Value* square) {
  if (const Node* power = produced_by(square, "Pow")) {
    return is_about(power->inputs[1], 2) ? power->inputs[0] : nullptr;
  }
  const Node* product = produced_by(square, "Mul");
  return product != nullptr && product->inputs[0] == product->inputs[1] ? product->inputs[0]
                                                                        : nullptr;
}

// The constant that the only reader of `value` applies along the axes from `axis` on.
Value* affine_part(const Value* value, std::string_view op, int64_t axis) {
  if (value->is_output || value->users.size() != 1 || !value->users[0]->is(op)) return nullptr;
  Value* other = beside(value->users[0], [&](const Value* input) { return input == value; });
  const Dims normalized(value->shape.begin() + axis, value->shape.end());
  return other->constant && other->shape == normalized ? other : nullptr;
}

struct Quotient {
  Value* dividend = nullptr;
  Value* divisor = nullptr;
};

// a / b, or a * (1 / b).
Quotient as_quotient(const Node& node) {
  if (node.is("Div")) return {node.inputs[0], node.inputs[1]};
  for (size_t side = 0; side < 2 && node.is("Mul"); ++side) {
    const Node* inverse = node.inputs[side]->producer;
    if (inverse != nullptr &&
        (inverse->is("Reciprocal") || (inverse->is("Div") && is_about(inverse->inputs[0], 1)))) {
      return {node.inputs[1 - side], inverse->inputs.back()};
    }
  }
  return {};
}

// x / sqrt(mean(x^2) + epsilon), where for LayerNorm x is y - mean(y); then a scale and a shift.
bool raise_normalization(Graph& graph, Node& node) {
  const Quotient quotient = as_quotient(node);
  const Node* root = produced_by(quotient.divisor, "Sqrt");
  const Node* sum = root != nullptr ? produced_by(root->inputs[0], "Add") : nullptr;
  const Node* variance = produced_by(
      beside(sum, [](const Value* v) { return v->scalar().has_value(); }), "ReduceMean");
  Value* x = quotient.dividend;
  if (variance == nullptr || squared_operand(variance->inputs[0]) != x) return false;
  const auto axis = trailing_axes(*variance);
  if (!axis || node.output()->shape != x->shape) return false;
  const Value* epsilon = beside(sum, [&](const Value* v) { return v == variance->output(); });

  const Node* centering = produced_by(x, "Sub");
  const Node* mean =
      centering != nullptr ? produced_by(centering->inputs[1], "ReduceMean") : nullptr;
  const bool centered =
      mean != nullptr && mean->inputs[0] == centering->inputs[0] && trailing_axes(*mean) == axis;

  Node* last = &node;
  Value* scale = affine_part(last->output(), "Mul", *axis);
  if (scale != nullptr) last = last->output()->users[0];
  Value* shift = centered ? affine_part(last->output(), "Add", *axis) : nullptr;
  if (shift != nullptr) last = last->output()->users[0];

  Patch patch(graph, centered ? "raise LayerNorm" : "raise RMSNorm", *last);
  patch.needs(*variance, Preservation::kOrder);
  if (centered) patch.needs(*mean, Preservation::kOrder);
  if (scale == nullptr) {
    const Dims normalized(x->shape.begin() + *axis, x->shape.end());
    scale = patch.add("Expand", {patch.scalar(x->dtype, 1)}, {{"shape", normalized}});
  }
  Values inputs = {centered ? mean->inputs[0] : x, scale};
  if (shift != nullptr) inputs.push_back(shift);
  const Attributes attributes = {{"axis", *axis},
                                 {"epsilon", static_cast<float>(epsilon->scalar().value_or(0))}};
  patch.replace(last->output(), patch.add(centered ? "LayerNormalization" : "RMSNormalization",
                                          inputs, attributes));
  return patch.apply();
}

// With y = x - max(x): exp(y) / sum(exp(y)), or its logarithm y - log(sum(exp(y))).
bool raise_softmax(Graph& graph, Node& node) {
  const Node* logarithm = node.is("Sub") ? produced_by(node.inputs[1], "Log") : nullptr;
  if (logarithm == nullptr && !node.is("Div")) return false;
  const Node* sum =
      produced_by(logarithm != nullptr ? logarithm->inputs[0] : node.inputs[1], "ReduceSum");
  const Node* exponential = sum != nullptr ? produced_by(sum->inputs[0], "Exp") : nullptr;
  if (exponential == nullptr) return false;
  const Node* shift = produced_by(exponential->inputs[0], "Sub");
  const Node* peak = shift != nullptr ? produced_by(shift->inputs[1], "ReduceMax") : nullptr;
  if (peak == nullptr || node.inputs[0] != (logarithm != nullptr ? shift : exponential)->output() ||
      peak->inputs[0] != shift->inputs[0]) {
    return false;
  }
  const std::vector<int64_t> axes = sum->attributes.integers("axes");
  if (axes.size() != 1 || axes != peak->attributes.integers("axes")) return false;
  Patch patch(graph, "raise Softmax", node);
  patch.needs(*sum, Preservation::kOrder);
  patch.replace(node.output(), patch.add(logarithm != nullptr ? "LogSoftmax" : "Softmax",
                                         {peak->inputs[0]}, {{"axis", axes[0]}}));
  return patch.apply();
}

bool is_cube_of(const Value* cube, const Value* x) {
  if (const Node* power = produced_by(cube, "Pow"))
    return power->inputs[0] == x && is_about(power->inputs[1], 3);
  const Value* square = beside(produced_by(cube, "Mul"), [&](const Value* v) { return v == x; });
  return square != nullptr && squared_operand(square) == x;
}

// Whether `gate` is 1 + tanh(sqrt(2 / pi) * (x + 0.044715 * x^3)).
bool is_tanh_gate(const Value* gate, const Value* x) {
  const Node* tanh = produced_by(beside_constant(produced_by(gate, "Add"), 1), "Tanh");
  if (tanh == nullptr) return false;
  const Value* sum = beside_constant(produced_by(tanh->inputs[0], "Mul"),
                                     std::numbers::sqrt2 * std::numbers::inv_sqrtpi);
  const Value* term = beside(produced_by(sum, "Add"), [&](const Value* v) { return v == x; });
  return is_cube_of(beside_constant(produced_by(term, "Mul"), 0.044715), x);
}

// The x in 1 + erf(x / sqrt(2)).
Value* gate_operand(const Value* gate) {
  const Node* erf = produced_by(beside_constant(produced_by(gate, "Add"), 1), "Erf");
  if (erf == nullptr) return nullptr;
  if (const Node* quotient = produced_by(erf->inputs[0], "Div")) {
    return is_about(quotient->inputs[1], std::numbers::sqrt2) ? quotient->inputs[0] : nullptr;
  }
  return beside_constant(produced_by(erf->inputs[0], "Mul"), 1 / std::numbers::sqrt2);
}

// 0.5 * x * either gate, with the three factors in any order.
bool raise_gelu(Graph& graph, Node& node) {
  if (!node.is("Mul")) return false;
  for (size_t side = 0; side < 2; ++side) {
    const Node* inner = produced_by(node.inputs[side], "Mul");
    if (inner == nullptr) continue;
    std::array factors = {inner->inputs[0], inner->inputs[1], node.inputs[1 - side]};
    std::ranges::sort(factors);
    do {
      Value* x = factors[0];
      const bool by_tanh = is_tanh_gate(factors[1], x);
      if ((!by_tanh && gate_operand(factors[1]) != x) || !is_about(factors[2], 0.5)) continue;
      Patch patch(graph, "raise GELU", node);
      patch.needs(node, Preservation::kRepresentation);
      patch.replace(
          node.output(),
          patch.add("Gelu", {x}, {{"approximate", std::string(by_tanh ? "tanh" : "none")}}));
      return patch.apply();
    } while (std::ranges::next_permutation(factors).found);
  }
  return false;
}

// What is multiplied by 1/6 or divided by 6.
Value* sixth_of(const Value* value) {
  if (const Node* quotient = produced_by(value, "Div")) {
    return is_about(quotient->inputs[1], 6) ? quotient->inputs[0] : nullptr;
  }
  return beside_constant(produced_by(value, "Mul"), 1.0 / 6);
}

// The x in clip(x + 3, 0, 6).
Value* ramp_operand(const Value* ramp) {
  const Value* low = beside_constant(produced_by(ramp, "Min"), 6);
  return beside_constant(produced_by(beside_constant(produced_by(low, "Max"), 0), "Add"), 3);
}

// The x in x's share of the ramp, from 0 to 1.
Value* unit_ramp_operand(const Value* share) {
  const Node* node = produced_by(share, "HardSigmoid");
  if (node == nullptr) return ramp_operand(sixth_of(share));
  const bool is_it = std::abs(6 * node->attributes.real("alpha", 0) - 1) < 1e-6F &&
                     node->attributes.real("beta", 0) == 0.5F;
  return is_it ? node->inputs[0] : nullptr;
}

// x * clip(x + 3, 0, 6) / 6, with the division before or after the product.
bool raise_hard_swish(Graph& graph, Node& node) {
  const Node* inner = produced_by(sixth_of(node.output()), "Mul");
  const Node* product = inner != nullptr ? inner : &node;
  for (size_t side = 0; side < 2 && product->is("Mul"); ++side) {
    Value* x = product->inputs[side];
    const Value* gate = product->inputs[1 - side];
    if ((inner != nullptr ? ramp_operand(gate) : unit_ramp_operand(gate)) != x) continue;
    if (node.output()->shape != x->shape) return false;
    Patch patch(graph, "raise HardSwish", node);
    patch.needs(node, Preservation::kRepresentation);
    patch.replace(node.output(), patch.add("HardSwish", {x}));
    return patch.apply();
  }
  return false;
}

// Backends have products and roots, but only a plain loop for powers.
void spell_out_power(Graph& graph, Node& node) {
  const double exponent = node.inputs[1]->scalar().value_or(0);
  const double size = std::abs(exponent);
  Value* x = node.inputs[0];
  const bool is_simple = size == 0.5 || size == 1 || size == 3 || size == 4 || exponent == -2;
  if (!is_simple || x->shape != node.output()->shape) return;
  Patch patch(graph, "spell out power", node);
  patch.needs(node, Preservation::kRepresentation);
  if (exponent < 0) x = patch.add("Reciprocal", {x});
  Value* result = size == 0.5 ? patch.add("Sqrt", {x}) : x;
  for (int factors = 1; factors < size; ++factors) result = patch.add("Mul", {result, x});
  patch.replace(node.output(), result);
  patch.apply();
}

}  // namespace

void raise_idioms(Graph& graph) {
  for (Node* node : graph.nodes()) {
    for (const auto rule :
         {raise_normalization, raise_softmax, raise_gelu, raise_hard_swish, raise_attention}) {
      // In other types the steps' own rounding is part of the result.
      if (!node->removed && node->output()->dtype == DType::kF32) rule(graph, *node);
    }
  }
  for (Node* node : graph.nodes()) {
    if (node->is("Pow") && node->output()->dtype == DType::kF32) spell_out_power(graph, *node);
  }
  graph.sweep();
}

}  // namespace linnet::passes
