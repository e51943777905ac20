#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/normalizations.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

// Lanes past the end of the row become `filler`.
HWY_INLINE Vec only_first(Vec x, int64_t count, Vec filler) {
  return count >= kLanes ? x : hn::IfThenElse(hn::FirstN(kFloats, count), x, filler);
}

void softmax(const float* source, int64_t rows, int64_t columns, float* target) {
  const Vec lowest = splat(-std::numeric_limits<float>::infinity());
  for (int64_t row = 0; row < rows; ++row, source += columns, target += columns) {
    Vec peak = lowest;
    for (int64_t i = 0; i < columns; i += kLanes) {
      peak = hn::Max(peak, only_first(load_some(source + i, columns - i), columns - i, lowest));
    }
    peak = hn::MaxOfLanes(kFloats, peak);
    Vec total = zero();
    for (int64_t i = 0; i < columns; i += kLanes) {
      const Vec weight = exp(hn::Sub(load_some(source + i, columns - i), peak));
      total = hn::Add(total, only_first(weight, columns - i, zero()));
      store_some(weight, target + i, columns - i);
    }
    const Vec scale = splat(1 / sum_of_lanes(total));
    for (int64_t i = 0; i < columns; i += kLanes) {
      store_some(hn::Mul(load_some(target + i, columns - i), scale), target + i, columns - i);
    }
  }
}

// The variance is taken around the finished mean: E[x^2] - E[x]^2 would cancel badly.
void normalize(const float* source, int64_t rows, int64_t columns, bool centered, float epsilon,
               const float* scale, const float* shift, float* target) {
  const auto length = static_cast<float>(columns);
  for (int64_t row = 0; row < rows; ++row, source += columns, target += columns) {
    Vec total = zero();
    for (int64_t i = 0; centered && i < columns; i += kLanes) {
      total = hn::Add(total, load_some(source + i, columns - i));
    }
    const Vec mean = splat(sum_of_lanes(total) / length);
    Vec squares = zero();
    for (int64_t i = 0; i < columns; i += kLanes) {
      const Vec x =
          only_first(hn::Sub(load_some(source + i, columns - i), mean), columns - i, zero());
      squares = hn::MulAdd(x, x, squares);
    }
    const Vec inverse = splat(1 / std::sqrt(sum_of_lanes(squares) / length + epsilon));
    for (int64_t i = 0; i < columns; i += kLanes) {
      const int64_t count = columns - i;
      const Vec x = hn::Mul(hn::Sub(load_some(source + i, count), mean), inverse);
      const Vec offset = shift != nullptr ? load_some(shift + i, count) : zero();
      store_some(hn::MulAdd(x, load_some(scale + i, count), offset), target + i, count);
    }
  }
}

}  // namespace

void add_normalizations(KernelTable& table) {
  table.softmax = softmax;
  table.normalize = normalize;
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
