// Operators on stacks of matrices that MatMul cannot express.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ops/common/elements.h"
#include "ops/common/expr.h"
#include "ops/common/operands.h"
#include "ops/common/products.h"

namespace linnet::ops {
namespace {

void infer_det(ShapeRule& rule) {
  const Value& input = rule.input(0);
  check_rank_at_least(input, 2, "input 0");
  rule.require_equal(input.shape[input.rank() - 2], input.shape.back(), "a matrix is not square");
  rule.set_output(0, input_type(rule, 0, Types::kFloats),
                  sizes_between(input.shape, 0, input.rank() - 2));
}

// By Gaussian elimination with partial pivoting, which overwrites the matrix.
double determinant(double* matrix, int64_t size) {
  const auto row = [=](int64_t index) { return matrix + index * size; };
  double result = 1;
  for (int64_t step = 0; step < size; ++step) {
    int64_t pivot = step;
    for (int64_t below = step + 1; below < size; ++below) {
      if (std::abs(row(below)[step]) > std::abs(row(pivot)[step])) pivot = below;
    }
    if (pivot != step) {
      std::swap_ranges(row(step), row(step + 1), row(pivot));
      result = -result;
    }
    const double* top = row(step);
    result *= top[step];
    if (top[step] == 0) continue;
    for (int64_t below = step + 1; below < size; ++below) {
      const double factor = row(below)[step] / top[step];
      for (int64_t column = step + 1; column < size; ++column) {
        row(below)[column] -= factor * top[column];
      }
    }
  }
  return result;
}

void run_det(const Call& call) {
  const int64_t size = call.input(0).shape.back();
  double* matrices = load<double>(call, call.input(0)).data();
  const std::span<double> results = call.scratch.take<double>(call.output().elements());
  for (int64_t i = 0; i < std::ssize(results); ++i) {
    results[i] = determinant(matrices + i * size * size, size);
  }
  store(results, call.output());
}

// A canonical node has weights of [groups, depth, columns], and no bias.
Values expand_grouped(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  Expr weights = inputs[1].require_rank(3, "the weights");
  if (source.attributes.integer("transB", 0) != 0) weights = weights.transpose({0, 2, 1});
  const Expr rows = inputs[0].require_rank(2, "input 0");
  rows.require_shape({rows.size(0), weights.size(1)}, "input 0");
  weights.require_type(rows->dtype, "the weights");
  const Expr groups = inputs[2].require_rank(2, "the group indices");
  groups.require_shape({rows.size(0), groups.size(1)}, "the group indices");
  const Expr products(builder, builder.add("GroupedMatMul", {rows.widened(), weights, groups}));
  const Expr bias = inputs.optional(3);
  if (bias == nullptr) return {products.cast(rows->dtype)};
  bias.require_shape({weights.size(0), weights.size(2)}, "the bias");
  return {(products + bias.gather(groups).widened()).cast(rows->dtype)};
}

void infer_grouped(ShapeRule& rule) {
  const Dims& weights = shape_of_rank(rule, 1, 3, "the weights");
  require_shape(rule, 0, {shape_of_rank(rule, 2, 2, "the group indices")[0], weights[1]},
                "input 0");
  input_type(rule, 1, Types::kFloats);
  input_type(rule, 2, Types::kIndices);
  rule.set_output(0, input_type(rule, 0, Types::kFloats),
                  joined(rule.input(2).shape, {rule.input(1).shape[2]}));
}

// Goes through the selections group by group, so that only the weights in use are read, once.
void run_grouped(const Call& call) {
  const TensorView& weights = call.input(1);
  const auto [group_count, depth, columns] = AroundAxis(weights.shape, 1);
  const int64_t per_row = call.input(2).shape[1];
  const std::span<const double> rows = load<double>(call, call.input(0));
  const std::span<const int64_t> groups = load<int64_t>(call, call.input(2));
  const std::span<int64_t> order = call.scratch.take<int64_t>(std::ssize(groups));
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(),
            [&](int64_t a, int64_t b) { return groups[a] < groups[b]; });

  const std::span<double> matrix = call.scratch.take<double>(depth * columns);
  const std::span<double> sums = call.scratch.make<double>(call.output().elements());
  for (size_t i = 0; i < order.size(); ++i) {
    const int64_t group = groups[order[i]];
    if (group < 0 || group >= group_count) {
      fail(ErrorCode::kInvalidArgument, "index {} is out of range for {} groups", group,
           group_count);
    }
    if (i == 0 || group != groups[order[i - 1]]) {
      convert(weights.dtype, weights.bytes() + group * matrix.size() * size_of(weights.dtype), 1,
              DType::kF64, matrix.data(), std::ssize(matrix));
    }
    add_products(rows.subspan(order[i] / per_row * depth, depth), matrix.data(),
                 sums.subspan(order[i] * columns, columns));
  }
  store(sums, call.output());
}

}  // namespace

void define_matrices(OpSet& ops) {
  ops.add({
      .name = "Det",
      .profile = {.preservation_classes = {Preservation::kRepresentation},
                  .possible_primitives = {"lu_factorization"},
                  .pipeline = {"pivot", "eliminate", "multiply the diagonal"},
                  .summary = "Takes the determinant of each matrix."},
      .infer = infer_det,
      .run = run_det,
  });
  ops.add({
      .name = "GroupedMatMul",
      .inputs = {3, 4},
      .attributes = {{"transB"}},
      .profile = contraction_profile("Multiplies each row by the matrices that it selects.",
                                     nullptr, {"packed_gemm", "gemv"}),
      .expand = expand_grouped,
      .infer = infer_grouped,
      .run = run_grouped,
  });
}

}  // namespace linnet::ops
