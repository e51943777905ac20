// The inner loop of every plain contraction.
#pragma once

#include <cstdint>
#include <span>

namespace linnet::ops {

// sums += vector * matrix, where the matrix is [vector.size(), sums.size()] and row-major.
// Unsigned arithmetic serves all integer types, since they wrap alike.
void add_products(std::span<const double> vector, const double* matrix, std::span<double> sums);
void add_products(std::span<const uint64_t> vector, const uint64_t* matrix,
                  std::span<uint64_t> sums);

}  // namespace linnet::ops
