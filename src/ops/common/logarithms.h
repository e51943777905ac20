// Arithmetic on numbers that are held as their logarithms.
#pragma once

#include <cmath>
#include <numbers>

#include "ops/common/elements.h"

namespace linnet::ops {

// log(e^a + e^b), without overflow. Equal infinities have no difference to take.
inline double log_add_exp(double a, double b) {
  if (a == b) return a + std::numbers::ln2;
  return larger(a, b) + std::log1p(std::exp(-std::abs(a - b)));
}

}  // namespace linnet::ops
