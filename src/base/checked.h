// Integer arithmetic for sizes that come from files and users.
#pragma once

#include <cstdint>

#include "base/error.h"

namespace linnet {

inline int64_t checked_add(int64_t a, int64_t b) {
  int64_t sum = 0;
  if (__builtin_add_overflow(a, b, &sum)) fail(ErrorCode::kModel, "a size overflows 64 bits");
  return sum;
}

inline int64_t checked_multiply(int64_t a, int64_t b) {
  int64_t product = 0;
  if (__builtin_mul_overflow(a, b, &product)) fail(ErrorCode::kModel, "a size overflows 64 bits");
  return product;
}

}  // namespace linnet
