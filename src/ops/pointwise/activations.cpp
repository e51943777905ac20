#include <algorithm>
#include <cmath>
#include <numbers>

#include "ops/common/pointwise.h"

namespace linnet::ops {
namespace {

constexpr float kLeakyReluAlpha = 0.01F;
constexpr float kEluAlpha = 1.0F;
constexpr float kHardSigmoidAlpha = 0.2F;
constexpr float kHardSigmoidBeta = 0.5F;

double unit_clamp(double x) { return std::clamp(x, 0.0, 1.0); }

// This form does not overflow for large x.
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

double exact_gelu(double x) { return 0.5 * x * std::erfc(-x / std::numbers::sqrt2); }

double tanh_gelu(double x) {
  constexpr double kScale = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
  constexpr double kCubic = 0.044715;
  return 0.5 * x * (1 + std::tanh(kScale * (x + kCubic * x * x * x)));
}

Values expand_leaky_relu(Builder& builder, const SourceNode& source) {
  const float alpha = source.attributes.real("alpha", kLeakyReluAlpha);
  return {builder.add("LeakyRelu", source.inputs, {{"alpha", alpha}})};
}

void run_leaky_relu(const Call& call) {
  const double alpha = call.attributes.real("alpha", kLeakyReluAlpha);
  map_elements<double>(call, [=](double x) { return x < 0 ? alpha * x : x; });
}

Values expand_elu(Builder& builder, const SourceNode& source) {
  const float alpha = source.attributes.real("alpha", kEluAlpha);
  return {builder.add("Elu", source.inputs, {{"alpha", alpha}})};
}

void run_elu(const Call& call) {
  const double alpha = call.attributes.real("alpha", kEluAlpha);
  map_elements<double>(call, [=](double x) { return x < 0 ? alpha * std::expm1(x) : x; });
}

Values expand_hard_sigmoid(Builder& builder, const SourceNode& source) {
  const float alpha = source.attributes.real("alpha", kHardSigmoidAlpha);
  const float beta = source.attributes.real("beta", kHardSigmoidBeta);
  return {builder.add("HardSigmoid", source.inputs, {{"alpha", alpha}, {"beta", beta}})};
}

void run_hard_sigmoid(const Call& call) {
  const double alpha = call.attributes.real("alpha", kHardSigmoidAlpha);
  const double beta = call.attributes.real("beta", kHardSigmoidBeta);
  map_elements<double>(call, [=](double x) { return unit_clamp(alpha * x + beta); });
}

Values expand_gelu(Builder& builder, const SourceNode& source) {
  const std::string approximate(source.attributes.text("approximate", "none"));
  if (approximate != "none" && approximate != "tanh") {
    fail(ErrorCode::kModel, "'approximate' must be none or tanh, not '{}'", approximate);
  }
  return {builder.add("Gelu", source.inputs, {{"approximate", approximate}})};
}

void run_gelu(const Call& call) {
  const bool approximate = call.attributes.text("approximate", "none") == "tanh";
  map_elements<double>(call, approximate ? tanh_gelu : exact_gelu);
}

void infer_prelu(ShapeRule& rule) {
  require_broadcasts_to(rule, rule.input(1).shape, rule.input(0).shape, "the slope");
  rule.set_output(0, common_type(rule, Types::kNumbers), rule.input(0).shape);
}

OpDef with_attributes(const PointwiseRow& row, std::vector<AttributeDef> attributes,
                      decltype(OpDef::expand) fill_in_defaults) {
  OpDef op = pointwise(row);
  op.attributes = std::move(attributes);
  op.expand = fill_in_defaults;
  return op;
}

}  // namespace

void define_activations(OpSet& ops) {
  constexpr auto kFloats = infer_same_type<Types::kFloats>;
  const std::initializer_list<PointwiseRow> rows = {
      {"Relu", 1, infer_same_type<Types::kNumbers>, "Replaces negative elements by zero.",
       in_wide_type([](auto x) { return larger(x, decltype(x){0}); })},
      {"PRelu", 2, infer_prelu, "Multiplies negative elements by a tensor of slopes.",
       in_wide_type([](auto x, auto slope) { return x < decltype(x){0} ? times(x, slope) : x; })},
      {"Sigmoid", 1, kFloats, "Computes 1 / (1 + e^-x).",
       in_double([](double x) { return 1 / (1 + std::exp(-x)); })},
      {"Softplus", 1, kFloats, "Computes log(1 + e^x).",
       in_double([](double x) { return softplus(x); })},
      {"HardSwish", 1, kFloats, "Computes x * clip(x / 6 + 1/2, 0, 1).",
       in_double([](double x) { return x * unit_clamp(x / 6 + 0.5); })},
  };
  for (const PointwiseRow& row : rows) ops.add(pointwise(row));

  ops.add(with_attributes(
      {"LeakyRelu", 1, kFloats, "Multiplies negative elements by alpha.", run_leaky_relu},
      {{"alpha"}}, expand_leaky_relu));
  ops.add(with_attributes(
      {"Elu", 1, kFloats, "Replaces negative elements by alpha * (e^x - 1).", run_elu}, {{"alpha"}},
      expand_elu));
  ops.add(with_attributes(
      {"HardSigmoid", 1, kFloats, "Computes clip(alpha * x + beta, 0, 1).", run_hard_sigmoid},
      {{"alpha"}, {"beta"}}, expand_hard_sigmoid));
  ops.add(with_attributes(
      {"Gelu", 1, kFloats, "Multiplies x by the normal distribution function at x.", run_gelu},
      {{"approximate"}}, expand_gelu));
}

}  // namespace linnet::ops
