#include "ops/common/products.h"

#include <cstddef>

namespace linnet::ops {
namespace {

template <typename Wide>
void accumulate(std::span<const Wide> vector, const Wide* matrix, Wide* __restrict sums,
                size_t columns) {
  size_t row = 0;
  // Four rows at a time load and store the sums a quarter as often.
  for (; row + 4 <= vector.size(); row += 4) {
    const Wide* rows = matrix + row * columns;
    for (size_t column = 0; column < columns; ++column) {
      sums[column] += vector[row] * rows[column] + vector[row + 1] * rows[columns + column] +
                      vector[row + 2] * rows[2 * columns + column] +
                      vector[row + 3] * rows[3 * columns + column];
    }
  }
  for (; row < vector.size(); ++row) {
    for (size_t column = 0; column < columns; ++column) {
      sums[column] += vector[row] * matrix[row * columns + column];
    }
  }
}

}  // namespace

void add_products(std::span<const double> vector, const double* matrix, std::span<double> sums) {
  accumulate(vector, matrix, sums.data(), sums.size());
}

void add_products(std::span<const uint64_t> vector, const uint64_t* matrix,
                  std::span<uint64_t> sums) {
  accumulate(vector, matrix, sums.data(), sums.size());
}

}  // namespace linnet::ops
