// The operands of the routines that work along any axis of a tensor.
#pragma once

#include <cstdint>

namespace linnet::kernels {

// `length` rows that are `stride` apart. The work goes down each of the first `columns` columns.
struct Columns {
  const float* data = nullptr;
  int64_t length = 0;
  int64_t stride = 1;
  int64_t columns = 1;
};

// The maximum and the minimum are NaN if any element is.
enum class Fold : uint8_t { kSum, kSumOfMagnitudes, kSumOfSquares, kMax, kMin };

// (x - mean) * factor + shift.
struct Standardization {
  const float* means = nullptr;
  const float* factors = nullptr;
  const float* shifts = nullptr;
};

// Position i is the sum, over the taps t, of weights[t * length + i] times the source's position
// sources[t * length + i]. A position is `width` floats.
struct Resampling {
  const int32_t* sources = nullptr;
  const float* weights = nullptr;
  int64_t taps = 0;
  int64_t length = 0;
  int64_t width = 1;
};

}  // namespace linnet::kernels
