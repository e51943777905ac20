#include "formats/lefx/low_rank.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>
#include <vector>

#include "formats/lefx/delta.h"

namespace linnet::lefx {
namespace {

// Of subspace iteration. Each turns the basis further towards the largest singular vectors.
constexpr int kRounds = 4;

Tensor product(const Tensor& left, const Tensor& right) {
  Tensor result(DType::kF32, {left.shape[0], right.shape[1]});
  std::ranges::fill(result.span<float>(), 0.0F);
  add_product(left, right, result.span<float>());
  return result;
}

double dot(std::span<const float> a, std::span<const float> b) {
  return std::inner_product(a.begin(), a.end(), b.begin(), 0.0, std::plus(),
                            [](double x, double y) { return x * y; });
}

// Gram-Schmidt, twice over for its rounding. A row that the others span becomes zeros.
Tensor with_orthonormal_rows(Tensor matrix) {
  const auto row = [&](int64_t index) {
    return matrix.span<float>().subspan(index * matrix.shape[1], matrix.shape[1]);
  };
  for (int64_t index = 0; index < matrix.shape[0]; ++index) {
    const std::span<float> own = row(index);
    const double before = std::sqrt(dot(own, own));
    for (int64_t step = 0; step < 2 * index; ++step) {
      const std::span<const float> other = row(step % index);
      const auto share = static_cast<float>(dot(own, other));
      for (size_t at = 0; at < own.size(); ++at) own[at] -= share * other[at];
    }
    const double length = std::sqrt(dot(own, own));
    const double scale = length > 1e-6 * before ? 1 / length : 0;
    for (float& element : own) element = static_cast<float>(element * scale);
  }
  return matrix;
}

}  // namespace

Factors factorize(const Tensor& matrix, int64_t rank) {
  const Tensor flat = as_matrix(matrix);
  const Tensor turned = transposed(flat);
  Tensor right(DType::kF32, {rank, flat.shape[1]});
  std::mt19937 random(0);  // NOLINT(cert-msc32-c,cert-msc51-cpp): files must be reproducible
  for (float& element : right.span<float>()) element = static_cast<float>(random()) * 0x1p-31F - 1;
  Tensor basis;  // [rank, rows]
  for (int round = 0; round < kRounds; ++round) {
    basis = with_orthonormal_rows(product(with_orthonormal_rows(right), turned));
    right = product(basis, flat);
  }
  return {transposed(basis), right};
}

}  // namespace linnet::lefx
