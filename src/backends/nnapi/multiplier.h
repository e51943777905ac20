#pragma once

#include <optional>
#include <vector>

#include "backends/nnapi/layer.h"
#include "backends/nnapi/pieces.h"

namespace linnet::nnapi {

// Element [row, k] is data[row * row_stride + k * depth_stride].
struct Matrix {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t depth_stride = 1;
};

// Those of [rows, depth] times the transpose of [columns, depth].
template <typename Size>
struct ProductOf {
  Size rows;
  Size depth;
  Size columns;
};
using ProductSizes = ProductOf<int64_t>;
using FixedSizes = ProductOf<std::optional<int64_t>>;  // nothing where a size varies

// Compiles the operation if all sizes are fixed, and otherwise asks whether a device supports it.
void prepare_product(const Operation& operation, const FixedSizes& fixed);

// Products of one size within one run, as FULLY_CONNECTED. Rows that vary are cut into pieces, and
// other sizes that do are filled with zeros up to a power of two.
class Multiplier {
 public:
  Multiplier(const Operation& operation, const FixedSizes& fixed, const ProductSizes& sizes,
             const KernelCall& call, Report& report);

  // `right` is not read if the operation has constants.
  void multiply(const Matrix& left, const Matrix& right, float* output, int64_t row_stride) const;

 private:
  void multiply_piece(const Piece& piece, Operands operands, const Matrix& left, float* output,
                      int64_t row_stride) const;

  const Operation& operation_;
  const KernelCall& call_;
  Report& report_;
  ProductSizes sizes_;
  std::vector<Piece> pieces_;
  Operands staged_;  // with room for the largest piece
};

}  // namespace linnet::nnapi
