#include "backends/nnapi/multiplier.h"

#include <algorithm>
#include <bit>

#include "base/strided.h"

namespace linnet::nnapi {
namespace {

constexpr PieceSizes kRowPieces = {1, 1024};
constexpr int64_t kSmallestFilled = 16;

int64_t filled(int64_t size, std::optional<int64_t> fixed) {
  if (size == fixed) return size;
  return static_cast<int64_t>(
      std::bit_ceil(static_cast<uint64_t>(std::max(size, kSmallestFilled))));
}

Operands shapes_of(const ProductSizes& sizes) {
  return {{DType::kF32, {sizes.rows, sizes.depth}},
          {DType::kF32, {sizes.columns, sizes.depth}},
          {DType::kF32, {sizes.columns}},
          {DType::kF32, {sizes.rows, sizes.columns}}};
}

// Points `operand` at the matrix if that has its form, or else copies the matrix into it.
void stage(const Matrix& matrix, int64_t rows, int64_t depth, TensorView& operand) {
  const bool fills_it = operand.shape == Shape{rows, depth};
  if (fills_it && matrix.depth_stride == 1 && (rows == 1 || matrix.row_stride == depth)) {
    operand.data = const_cast<float*>(matrix.data);
    return;
  }
  if (!fills_it) std::ranges::fill(operand.span<float>(), 0.0F);
  copy_strided(sizeof(float), {rows, depth}, matrix.data, {matrix.row_stride, matrix.depth_stride},
               operand.data, operand.shape.strides());
}

}  // namespace

void prepare_product(const Operation& operation, const FixedSizes& fixed) {
  const Operands shapes =
      shapes_of({fixed.rows.value_or(kSmallestFilled), fixed.depth.value_or(kSmallestFilled),
                 fixed.columns.value_or(kSmallestFilled)});
  if (shapes.input.elements() == 0 || shapes.weights.elements() == 0) return;
  if (fixed.rows && fixed.depth && fixed.columns) return operation.prepare(shapes);
  operation.check_support(shapes);
}

Multiplier::Multiplier(const Operation& operation, const FixedSizes& fixed,
                       const ProductSizes& sizes, const KernelCall& call, Report& report)
    : operation_(operation), call_(call), report_(report), sizes_(sizes) {
  if (sizes.rows == 0 || sizes.depth == 0 || sizes.columns == 0) return;
  pieces_ = cut(sizes.rows, fixed.rows, kRowPieces);
  staged_ = shapes_of({pieces_.front().size, filled(sizes.depth, fixed.depth),
                       filled(sizes.columns, fixed.columns)});
  staged_.input = take_operand(call, staged_.input.shape);
  staged_.output = take_operand(call, staged_.output.shape);
  if (operation.has_constants()) return;
  staged_.weights = take_operand(call, staged_.weights.shape);
  staged_.bias.data = call.scratch.make<float>(staged_.bias.elements()).data();
}

void Multiplier::multiply(const Matrix& left, const Matrix& right, float* output,
                          int64_t row_stride) const {
  if (pieces_.empty()) {  // NNAPI has no empty operands
    for (int64_t row = 0; row < sizes_.rows; ++row) {
      std::fill_n(output + row * row_stride, sizes_.columns, 0.0F);
    }
    return;
  }
  Operands operands = staged_;
  if (!operation_.has_constants()) stage(right, sizes_.columns, sizes_.depth, operands.weights);
  for (const Piece& piece : pieces_) {
    const int64_t first = piece.wanted.begin;
    multiply_piece(piece, operands,
                   {left.data + first * left.row_stride, left.row_stride, left.depth_stride},
                   output + first * row_stride, row_stride);
    checkpoint(call_);
  }
  report_.flops +=
      2 * static_cast<double>(sizes_.rows * sizes_.columns) * static_cast<double>(sizes_.depth);
}

void Multiplier::multiply_piece(const Piece& piece, Operands operands, const Matrix& left,
                                float* output, int64_t row_stride) const {
  const Shape wanted = {piece.wanted.size(), sizes_.columns};
  operands.input.shape[0] = operands.output.shape[0] = piece.size;
  stage(left, wanted[0], sizes_.depth, operands.input);
  const bool is_in_place = operands.output.shape == wanted && row_stride == sizes_.columns;
  if (is_in_place) operands.output.data = output;
  operation_.run(operands, report_);
  if (is_in_place) return;
  copy_strided(sizeof(float), wanted, operands.output.data, operands.output.shape.strides(), output,
               {row_stride, 1});
}

}  // namespace linnet::nnapi
