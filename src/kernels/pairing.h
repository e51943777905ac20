// Winograd's inner product of 1968, for processors whose adders do not share the multipliers'
// ports:
//
//   x0 y0 + x1 y1 = (x0 + y1) (x1 + y0) - x0 x1 - y0 y1
//
// The last two terms belong to a row or a column alone, so two additions replace a multiply-add.
// Pairing half of the depth fills the adders, and leaves three quarters of the multiply-adds.
//
// The sums round as badly as the larger of x and y, so both are first brought to the same size, by
// powers of two: the weights along their depth and their columns, and the left operand by rows.
// Each step of depth also gets a sign at random, or rectified rows would make x0 x1 add up.
#pragma once

#include <cstdint>

#include "base/range.h"

namespace linnet::kernels {

inline constexpr int64_t kMaxPairedSlice = 256;

// What balancing has done to some panels of weights, which are used a slice of depth at a time.
struct Balance {
  int64_t depth = 0;
  int64_t slice = 0;                // a multiple of two panel widths; the last may be shorter
  int64_t stride = 0;               // the number of columns, in whole panels
  float* depth_factors = nullptr;   // for the left operand
  float* column_factors = nullptr;  // for the sums
  float* column_terms = nullptr;    // [slice][stride]: minus the sum of y0 y1
};

// One slice of some rows, staged for a product.
struct PairedRows {
  static int64_t size(int64_t rows, int64_t slice) { return round_up(rows, 8) * (slice + 2); }

  PairedRows(float* memory, int64_t rows)
      : terms(memory), factors(terms + round_up(rows, 8)), elements(factors + round_up(rows, 8)) {}

  float* terms;     // minus the sum of x0 x1
  float* factors;   // for the sums
  float* elements;  // [tile][block of depth][row][two panel widths]
};

}  // namespace linnet::kernels
