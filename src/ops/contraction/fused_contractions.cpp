// The products that ONNX Runtime's optimisers join with their neighbours. Linnet takes them apart,
// and fuses by its own rules.
#include <algorithm>
#include <array>

#include "ops/common/expr.h"

namespace linnet::ops {
namespace {

Expr matmul_operand(const Expr& value, bool transposed, bool rows_first) {
  if (value->rank() < 2) return value;
  std::vector<int64_t> permutation = all_axes(value->rank());
  if (rows_first) std::rotate(permutation.begin(), permutation.begin() + 1, permutation.end() - 1);
  if (transposed) std::swap(permutation[value->rank() - 2], permutation.back());
  return value.transpose(permutation);
}

Values expand_matmul(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  const auto is_set = [&](std::string_view name) {
    return source.attributes.integer(name, 0) != 0;
  };
  const Expr a =
      matmul_operand(inputs[0].require_float("input 0"), is_set("transA"), is_set("transBatchA"));
  const Expr b = matmul_operand(inputs[1], is_set("transB"), is_set("transBatchB"));
  return {a.apply("MatMul", b) * source.attributes.real("alpha", 1)};
}

Values expand_gemm(Builder& builder, const SourceNode& source) {
  constexpr auto kActivations = std::to_array<std::string_view>(
      {"Elu", "HardSigmoid", "HardSwish", "LeakyRelu", "Relu", "Selu", "Sigmoid", "Softplus",
       "Softsign", "Tanh", "ThresholdedRelu"});
  const Expr product = add_from_source(builder, "Gemm", source.inputs, source.attributes);
  const std::string_view activation = source.attributes.text("activation", "");
  if (activation.empty()) return {product};
  if (std::ranges::count(kActivations, activation) == 0) {
    fail(ErrorCode::kNotImplemented, "the activation '{}' is not supported", activation);
  }
  Attributes parameters;
  for (const AttributeDef& parameter : builder.ops().get(activation).attributes) {
    const std::string given = fmt::format("activation_{}", parameter.name);
    if (source.attributes.has(given))
      parameters.set(parameter.name, source.attributes.real(given, 0));
  }
  return {add_from_source(builder, activation, {product}, std::move(parameters))};
}

}  // namespace

void define_fused_contractions(OpSet& ops) {
  const auto profile = [](std::string_view summary) {
    return contraction_profile(summary, nullptr, {"packed_gemm", "gemv", "shared_memory_staging"});
  };
  ops.add({
      .name = "com.microsoft.FusedMatMul",
      .inputs = {2, 2},
      .attributes = {{"alpha"}, {"transA"}, {"transB"}, {"transBatchA"}, {"transBatchB"}},
      .profile = profile("Transposes, multiplies and scales batches of matrices."),
      .expand = expand_matmul,
  });
  ops.add({
      .name = "com.microsoft.FusedGemm",
      .inputs = {2, 3},
      .attributes = {{"activation"},
                     {"activation_alpha"},
                     {"activation_beta"},
                     {"activation_gamma"},
                     {"alpha"},
                     {"beta"},
                     {"transA"},
                     {"transB"}},
      .profile = profile("Computes Gemm, and an activation."),
      .expand = expand_gemm,
  });
}

}  // namespace linnet::ops
