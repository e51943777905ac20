// NumPy's matmul: a vector counts as one row on the left, and as one column on the right.
#include <algorithm>

#include "base/strided.h"
#include "ops/common/elements.h"
#include "ops/common/operator.h"
#include "ops/common/products.h"

namespace linnet::ops {
namespace {

size_t batch_rank(size_t rank) { return rank - std::min<size_t>(rank, 2); }

void infer(ShapeRule& rule) {
  const DType dtype = common_type(rule, Types::kNumbers);
  check_rank_at_least(rule.input(0), 1, "input 0");
  check_rank_at_least(rule.input(1), 1, "input 1");
  const Dims& a = rule.input(0).shape;
  const Dims& b = rule.input(1).shape;
  rule.require_equal(a.back(), b[batch_rank(b.size())],
                     "the first input's columns do not match the second's rows");
  Dims shape = rule.broadcast(sizes_between(a, 0, batch_rank(a.size())),
                              sizes_between(b, 0, batch_rank(b.size())));
  if (a.size() > 1) shape.push_back(a[a.size() - 2]);
  if (b.size() > 1) shape.push_back(b.back());
  rule.set_output(0, dtype, std::move(shape));
}

Shape leading(const Shape& shape, size_t count) { return Shape(std::span(shape.begin(), count)); }

template <typename Wide>
void multiply(const Call& call) {
  const Shape& a = call.input(0).shape;
  const Shape& b = call.input(1).shape;
  const int64_t rows = a.rank() > 1 ? a[a.rank() - 2] : 1;
  const int64_t depth = a.back();
  const int64_t columns = b.rank() > 1 ? b.back() : 1;
  const Shape batch = leading(call.output().shape, batch_rank(std::max(a.rank(), b.rank())));
  const Shape a_strides = broadcast_strides(leading(a, batch_rank(a.rank())), batch);
  const Shape b_strides = broadcast_strides(leading(b, batch_rank(b.rank())), batch);

  const std::span<const Wide> left = load<Wide>(call, call.input(0));
  const std::span<const Wide> right = load<Wide>(call, call.input(1));
  const std::span<Wide> sums = call.scratch.take<Wide>(call.output().elements());
  std::ranges::fill(sums, 0);
  int64_t done = 0;
  Shape index = Shape::filled(batch.rank(), 0);
  do {
    const int64_t first_row = offset_of(index, a_strides) * rows;
    const Wide* matrix = right.data() + offset_of(index, b_strides) * depth * columns;
    for (int64_t row = 0; row < rows; ++row, done += columns) {
      add_products(left.subspan((first_row + row) * depth, depth), matrix,
                   sums.subspan(done, columns));
    }
  } while (next_index(index, batch, batch.rank()));
  store(sums, call.output());
}

void run(const Call& call) {
  is_float(call.output().dtype) ? multiply<double>(call) : multiply<uint64_t>(call);
}

Access access(const Node& node, size_t input, size_t axis) {
  const Dims& own = node.inputs[input]->shape;
  const Dims& output = node.output()->shape;
  const size_t batch = batch_rank(std::max(node.inputs[0]->rank(), node.inputs[1]->rank()));
  if (axis >= batch) {
    const bool is_row = axis == batch && node.inputs[0]->rank() > 1;
    if (is_row) return input == 0 ? Access::same(own.size() - 2) : Access::whole();
    return input == 1 ? Access::same(own.size() - 1) : Access::whole();
  }
  const size_t missing = batch - batch_rank(own.size());
  if (axis < missing || (own[axis - missing] == 1 && output[axis] != 1)) return Access::whole();
  return Access::same(axis - missing);
}

}  // namespace

void define_mat_mul(OpSet& ops) {
  ops.add({
      .name = "MatMul",
      .inputs = {2, 2},
      .profile = contraction_profile("Multiplies matrices, or batches of them.", access,
                                     {"packed_gemm", "gemv", "shared_memory_staging"}),
      .infer = infer,
      .run = run,
  });
}

}  // namespace linnet::ops
