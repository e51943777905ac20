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

// The sum of term(x) along a row, in several chains, since each addition waits for the one before.
template <typename Term>
HWY_INLINE float sum_along(const float* row, int64_t columns, const Term& term) {
  constexpr int kChains = 4;
  Vec sums[kChains] = {zero(), zero(), zero(), zero()};
  int64_t i = 0;
  for (; i + kChains * kLanes <= columns; i += kChains * kLanes) {
    LINNET_UNROLL
    for (int chain = 0; chain < kChains; ++chain)
      sums[chain] = hn::Add(sums[chain], term(load(row + i + chain * kLanes)));
  }
  for (; i < columns; i += kLanes) {
    sums[0] =
        hn::Add(sums[0], only_first(term(load_some(row + i, columns - i)), columns - i, zero()));
  }
  return sum_of_lanes(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])));
}

// The variance is taken around the finished mean: E[x^2] - E[x]^2 would cancel badly.
void normalize(const float* source, int64_t rows, int64_t columns, bool centered, float epsilon,
               const float* scale, const float* shift, float* target) {
  const auto length = static_cast<float>(columns);
  for (int64_t row = 0; row < rows; ++row, source += columns, target += columns) {
    const Vec mean =
        splat(centered ? sum_along(source, columns, [](Vec x) HWY_ATTR { return x; }) / length : 0);
    const float squares = sum_along(source, columns, [&](Vec x) HWY_ATTR {
      return hn::Mul(hn::Sub(x, mean), hn::Sub(x, mean));
    });
    const Vec inverse = splat(1 / std::sqrt(squares / length + epsilon));
    const auto finish = [&](int64_t i, int64_t count) HWY_ATTR {
      const Vec x = hn::Mul(hn::Sub(load_some(source + i, count), mean), inverse);
      const Vec offset = shift != nullptr ? load_some(shift + i, count) : zero();
      store_some(hn::MulAdd(x, load_some(scale + i, count), offset), target + i, count);
    };
    int64_t i = 0;
    for (; i + kLanes <= columns; i += kLanes) finish(i, kLanes);
    if (i < columns) finish(i, columns - i);
  }
}

}  // namespace

void add_normalizations(KernelTable& table) {
  table.softmax = softmax;
  table.normalize = normalize;
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
