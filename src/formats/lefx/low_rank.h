#pragma once

#include <cstdint>

#include "base/tensor.h"

namespace linnet::lefx {

struct Factors {
  Tensor left;   // float32 [rows, rank]
  Tensor right;  // float32 [rank, columns]
};

// Factors whose product is near the best of that rank for a float32 tensor, taken as a matrix with
// a row for each position of its first axis. The same tensor always gives the same factors.
Factors factorize(const Tensor& matrix, int64_t rank);

}  // namespace linnet::lefx
