#include <cmath>

#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

Value* transposed(Builder& builder, Value* matrix) {
  if (matrix->rank() < 2) return matrix;
  std::vector<int64_t> perm = all_axes(matrix->rank());
  std::swap(perm[perm.size() - 2], perm.back());
  return builder.add("Transpose", {matrix}, {{"perm", to_dims(perm)}});
}

Value* scaled(Builder& builder, Value* value, float factor) {
  return factor == 1 ? value : builder.add("Mul", {value, builder.scalar(value->dtype, factor)});
}

Values expand(Builder& builder, const SourceNode& source) {
  const Attributes& attributes = source.attributes;
  Value* a = required_input(source, 0);
  Value* b = required_input(source, 1);
  Value* c = optional_input(source, 2);
  if (b->rank() != 2) fail(ErrorCode::kModel, "input 1 must have rank 2, not {}", b->rank());
  if (attributes.integer("transA", 0) != 0) a = transposed(builder, a);
  if (attributes.integer("transB", 0) != 0) b = transposed(builder, b);
  const float alpha = attributes.real("alpha", 1);
  const float beta = attributes.real("beta", 1);
  // Integers are scaled by fractions in float64, and truncated once at the end.
  const bool whole = alpha == std::trunc(alpha) && beta == std::trunc(beta);
  const DType scaling_type = is_float(a->dtype) || whole ? a->dtype : DType::kF64;

  Value* matrix = builder.add("MatMul", {a, b});
  Value* result = scaled(builder, cast(builder, matrix, scaling_type), alpha);
  if (c != nullptr && beta != 0) {
    if (c->dtype != a->dtype || c->rank() > matrix->rank()) {
      fail(ErrorCode::kModel, "input 2 must have the product's type, and no more axes than it");
    }
    result = builder.add("Add", {result, scaled(builder, cast(builder, c, scaling_type), beta)});
    for (size_t axis = 0; axis < matrix->rank(); ++axis) {
      builder.require_equal(result->shape[axis], matrix->shape[axis],
                            "input 2 does not broadcast to the product's shape");
    }
  }
  return {cast(builder, result, a->dtype)};
}

}  // namespace

void define_gemm(OpSet& ops) {
  ops.add({
      .name = "Gemm",
      .inputs = {2, 3},
      .attributes = {{"alpha"}, {"beta"}, {"transA"}, {"transB"}},
      .profile = contraction_profile("Computes alpha * A * B + beta * C.", nullptr,
                                     {"packed_gemm", "gemv", "shared_memory_staging"}),
      .expand = expand,
  });
}

}  // namespace linnet::ops
