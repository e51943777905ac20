#pragma once

#include <cmath>

#include "base/dtype.h"

namespace linnet {

struct IntegerRange {
  double lowest;
  double highest;
};

// For integer types of at most 32 bits, the narrow ones included.
inline IntegerRange range_of(DType dtype) {
  const bool is_signed = is_signed_integer(dtype) || dtype == DType::kI4 || dtype == DType::kI2;
  const double count = std::ldexp(1, bits_of(dtype));
  const double lowest = is_signed ? -count / 2 : 0;
  return {lowest, lowest + count - 1};
}

}  // namespace linnet
