// Pointwise operators that are short formulas of others, and so fuse into the same kernels.
#include <limits>

#include "ops/common/expr.h"

namespace linnet::ops {
namespace {

// A formula gets its floating-point inputs widened, and its result is rounded once.
using Formula = Expr (*)(const Expr& x, const Expr& second, const Attributes& attributes);

template <Formula kFormula>
Values expand(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  const Expr x = inputs[0].require_float("input 0");
  const Expr second = inputs.optional(1);
  if (second != nullptr) second.require_type(x->dtype, "input 1");
  return {kFormula(x.widened(), second.widened(), source.attributes).cast(x->dtype)};
}

Expr elu(const Expr& x, float alpha) { return x.apply("Elu", {{"alpha", alpha}}); }

Expr sigmoid_gated(const Expr& x, double alpha) { return x * (x * alpha).apply("Sigmoid"); }

Expr gelu(const Expr& x, std::string_view approximate) {
  return add_from_source(x.builder(), "Gelu", {x}, {{"approximate", std::string(approximate)}});
}

Expr with_bias(const Expr& x, const Expr& bias) {
  if (bias == nullptr) return x;
  check_rank_at_least(*x, 1, "input 0");
  return x + bias.require_shape({x->shape.back()}, "the bias");
}

Expr selu(const Expr& x, const Expr& /*second*/, const Attributes& attributes) {
  constexpr float kAlpha = 1.67326319F;
  constexpr float kGamma = 1.05070102F;
  return elu(x, attributes.real("alpha", kAlpha)) * attributes.real("gamma", kGamma);
}

Expr celu(const Expr& x, const Expr& /*second*/, const Attributes& attributes) {
  const double alpha = attributes.real("alpha", 1);
  if (alpha == 0) fail(ErrorCode::kModel, "'alpha' must not be 0");
  if (alpha > 0) return elu(x / alpha, 1) * alpha;
  return x.apply("Less", x.scalar(0)).choose((x / alpha).apply("Expm1") * alpha, x);
}

Expr swish(const Expr& x, const Expr& /*second*/, const Attributes& attributes) {
  return sigmoid_gated(x, attributes.real("alpha", 1));
}

Expr mish(const Expr& x, const Expr& /*second*/, const Attributes& /*attributes*/) {
  return x * x.apply("Softplus").apply("Tanh");
}

Expr softsign(const Expr& x, const Expr& /*second*/, const Attributes& /*attributes*/) {
  return x / (x.apply("Abs") + 1.0);
}

Expr thresholded_relu(const Expr& x, const Expr& /*second*/, const Attributes& attributes) {
  return x.apply("Greater", x.scalar(attributes.real("alpha", 1))).choose(x, x.scalar(0));
}

Expr affine(const Expr& x, const Expr& /*second*/, const Attributes& attributes) {
  return x * attributes.real("alpha", 1) + attributes.real("beta", 0);
}

Expr image_scaler(const Expr& x, const Expr& /*second*/, const Attributes& attributes) {
  const std::vector<float>& biases = attributes.reals("bias");
  Builder& builder = x.builder();
  builder.require_equal(std::ssize(biases), x.require_rank(4, "input 0").size(1),
                        "'bias' must have an entry for each channel");
  const Expr bias(builder, builder.constant(Tensor::floats({std::ssize(biases), 1, 1}, biases)));
  return x * attributes.real("scale", 1) + bias.cast(x->dtype);
}

Expr swiglu(const Expr& gate, const Expr& value, const Attributes& attributes) {
  return sigmoid_gated(gate, attributes.real("alpha", 1)) *
         value.require_shape(gate->shape, "input 1");
}

Expr geglu(const Expr& gate, const Expr& value, const Attributes& attributes) {
  return gelu(gate, attributes.text("approximate", "none")) *
         value.require_shape(gate->shape, "input 1");
}

Expr bias_gelu(const Expr& x, const Expr& bias, const Attributes& /*attributes*/) {
  return gelu(with_bias(x, bias), "none");
}

Expr fast_gelu(const Expr& x, const Expr& bias, const Attributes& /*attributes*/) {
  return gelu(with_bias(x, bias), "tanh");
}

Expr quick_gelu(const Expr& x, const Expr& /*second*/, const Attributes& attributes) {
  constexpr float kAlpha = 1.702F;
  return sigmoid_gated(x, attributes.real("alpha", kAlpha));
}

Expr bias_split_gelu(const Expr& x, const Expr& bias, const Attributes& /*attributes*/) {
  const Expr sum = with_bias(x, bias);
  const size_t last = x->rank() - 1;
  const Dim half = floor_div(x.size(last), 2);
  x.builder().require_equal(x.size(last), half * 2, "the last axis must have an even size");
  return sum.slice(last, 0, half) * gelu(sum.slice(last, half, half), "none");
}

Values expand_bias_add(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  return {with_bias(inputs[0], inputs[1]) + inputs[2].require_shape(inputs[0]->shape, "input 2")};
}

Values expand_shrink(Builder& builder, const SourceNode& source) {
  const Expr input = Inputs(builder, source)[0];
  const Expr x =
      is_integer(input->dtype) ? input.cast(DType::kF64) : input.require_float("input 0").widened();
  const double threshold = source.attributes.real("lambd", 0.5F);
  const double bias = source.attributes.real("bias", 0);
  const Expr not_below = x.apply("Greater", x.scalar(threshold)).choose(x + -bias, x.scalar(0));
  return {x.apply("Less", x.scalar(-threshold)).choose(x + bias, not_below).cast(input->dtype)};
}

Values expand_is_inf(Builder& builder, const SourceNode& source) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  const Expr x = Inputs(builder, source)[0].widened().require_float("input 0");
  const bool positive = source.attributes.integer("detect_positive", 1) != 0;
  const bool negative = source.attributes.integer("detect_negative", 1) != 0;
  if (positive && negative) return {x.apply("Abs").apply("Equal", x.scalar(kInfinity))};
  if (!positive && !negative)
    return {Expr(builder, builder.scalar(DType::kBool, 0)).expand(x->shape)};
  return {x.apply("Equal", x.scalar(positive ? kInfinity : -kInfinity))};
}

}  // namespace

void define_formulas(OpSet& ops) {
  const auto add = [&](std::string_view name, Arity inputs, std::vector<AttributeDef> attributes,
                       decltype(OpDef::expand) expansion, std::string_view summary) {
    ops.add({.name = name,
             .inputs = inputs,
             .attributes = std::move(attributes),
             .profile = pointwise_profile(summary),
             .expand = expansion});
  };
  add("Selu", {1, 1}, {{"alpha"}, {"gamma"}}, expand<selu>, "Computes gamma * Elu(x).");
  add("Celu", {1, 1}, {{"alpha"}}, expand<celu>,
      "Replaces negative elements by alpha * (e^(x / alpha) - 1).");
  add("Swish", {1, 1}, {{"alpha"}}, expand<swish>, "Computes x * Sigmoid(alpha * x).");
  add("Mish", {1, 1}, {}, expand<mish>, "Computes x * Tanh(Softplus(x)).");
  add("Softsign", {1, 1}, {}, expand<softsign>, "Computes x / (1 + Abs(x)).");
  add("ThresholdedRelu", {1, 1}, {{"alpha"}}, expand<thresholded_relu>,
      "Replaces elements up to alpha by zero.");
  add("SwiGLU", {2, 2}, {{"alpha"}}, expand<swiglu>, "Computes Swish(a) * b.");
  add("GeGLU", {2, 2}, {{"approximate"}}, expand<geglu>, "Computes Gelu(a) * b.");
  add("Shrink", {1, 1}, {{"bias"}, {"lambd"}}, expand_shrink,
      "Zeroes small elements, and moves the others toward zero.");
  add("IsInf", {1, 1}, {{"detect_negative"}, {"detect_positive"}}, expand_is_inf,
      "Tells which elements are infinite.");

  // ONNX withdrew these two with opset 10, but older vision models still have them.
  add("Affine", {1, 1}, {{"alpha"}, {"beta"}}, expand<affine>, "Computes alpha * x + beta.");
  add("ImageScaler", {1, 1}, {{"bias"}, {"scale"}}, expand<image_scaler>,
      "Scales an image, and adds a bias to each channel.");

  add("com.microsoft.Gelu", {1, 1}, {}, expand<bias_gelu>, "Computes the exact Gelu.");
  add("com.microsoft.BiasGelu", {2, 2}, {}, expand<bias_gelu>, "Computes Gelu(x + bias).");
  add("com.microsoft.FastGelu", {1, 2}, {}, expand<fast_gelu>,
      "Approximates Gelu(x + bias) with Tanh.");
  add("com.microsoft.QuickGelu", {1, 1}, {{"alpha"}}, expand<quick_gelu>,
      "Approximates Gelu with Sigmoid.");
  add("com.microsoft.BiasSplitGelu", {2, 2}, {}, expand<bias_split_gelu>,
      "Adds a bias, and multiplies the first half of each row by the Gelu of the second.");
  add("com.microsoft.BiasAdd", {3, 3}, {}, expand_bias_add, "Adds a bias and a residual.");
}

}  // namespace linnet::ops
