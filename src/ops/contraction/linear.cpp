// A layer's product with its weights as a checkpoint holds them, so that none is copied on import.
//
//   inputs  X [..., depth], in float32
//           W [columns, depth] or, with `depth_first`, [depth, columns], of any float type
//           up to two more like W, whose columns follow, as for queries, keys and values
//
// `storage` lets a backend round the weights: to "f16" or "bf16", or to groups of "int8" or "int4",
// which rounds X too. "f32" asks it to keep them wide, and by default they keep their own type.
#include <numeric>
#include <utility>

#include "ops/common/elements.h"
#include "ops/common/operator.h"
#include "ops/common/products.h"

namespace linnet::ops {
namespace {

bool is_depth_first(const Attributes& attributes) {
  return attributes.integer("depth_first", 0) != 0;
}

void infer(ShapeRule& rule) {
  check_rank_at_least(rule.input(0), 1, "input 0");
  if (rule.input(0).dtype != DType::kF32) fail(ErrorCode::kModel, "the input must be float32");
  const size_t depth_axis = is_depth_first(rule.attributes()) ? 0 : 1;
  Dims shape = rule.input(0).shape;
  const Dim depth = std::exchange(shape.back(), 0);
  for (size_t input = 1; rule.has_input(input); ++input) {
    input_type(rule, input, Types::kFloats);
    const Dims& weights = rule.input(input).shape;
    if (weights.size() != 2) fail(ErrorCode::kModel, "the weights must be a matrix");
    rule.require_equal(depth, weights[depth_axis], "the input does not fit the weights");
    shape.back() = shape.back() + weights[1 - depth_axis];
  }
  rule.set_output(0, DType::kF32, std::move(shape));
}

void run(const Call& call) {
  const bool depth_first = is_depth_first(call.attributes);
  const int64_t depth = call.input(0).shape.back();
  const int64_t all_columns = call.output().shape.back();
  const std::span<const double> inputs = load<double>(call, call.input(0));
  const std::span<double> sums = call.scratch.make<double>(call.output().elements());
  int64_t first = 0;
  for (size_t input = 1; call.has_input(input); ++input) {
    const double* weights = load<double>(call, call.input(input)).data();
    const int64_t columns = call.input(input).shape[depth_first ? 1 : 0];
    for (int64_t row = 0; row < std::ssize(sums) / all_columns; ++row) {
      const std::span<const double> x = inputs.subspan(row * depth, depth);
      const std::span<double> y = sums.subspan(row * all_columns + first, columns);
      if (depth_first) add_products(x, weights, y);
      for (int64_t column = 0; column < columns && !depth_first; ++column) {
        y[column] = std::inner_product(x.begin(), x.end(), weights + column * depth, 0.0);
      }
    }
    first += columns;
  }
  store(sums, call.output());
}

Access access(const Node& node, size_t input, size_t axis) {
  if (axis + 1 < node.output()->rank()) return input == 0 ? Access::same(axis) : Access::whole();
  const bool has_one_matrix = node.inputs.size() == 2 || node.inputs[2] == nullptr;
  if (input != 1 || !has_one_matrix) return Access::whole();
  return Access::same(is_depth_first(node.attributes) ? 1 : 0);
}

}  // namespace

void define_linear(OpSet& ops) {
  ops.add({
      .name = "linnet.Linear",
      .internal = true,
      .inputs = {2, 4},
      .attributes = {{"depth_first"}, {"storage"}},
      .profile = contraction_profile("Multiplies rows by weights that may be stored in fewer bits.",
                                     access, {"packed_gemm", "gemv", "shared_memory_staging"}),
      .infer = infer,
      .run = run,
  });
}

}  // namespace linnet::ops
