// Reductions, softmax and resampling along any axis. Where that is not the last one, each lane of a
// vector works on a column of its own.
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/axes.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

constexpr float kUnbounded = std::numeric_limits<float>::infinity();
constexpr int64_t kChains = 4;  // independent sums, to hide the latency of an addition

HWY_INLINE Vec load_or(const float* data, int64_t count, Vec filler) {
  if (HWY_LIKELY(count >= kLanes)) return load(data);
  return hn::IfThenElse(hn::FirstN(kFloats, count), load_some(data, count), filler);
}

template <Fold kFold>
HWY_INLINE Vec neutral() {
  if constexpr (kFold == Fold::kMax) return splat(-kUnbounded);
  if constexpr (kFold == Fold::kMin) return splat(kUnbounded);
  return zero();
}

template <Fold kFold>
HWY_INLINE Vec merge(Vec total, Vec x) {
  if constexpr (kFold == Fold::kMax || kFold == Fold::kMin) {
    const auto better = kFold == Fold::kMax ? hn::Gt(x, total) : hn::Lt(x, total);
    return hn::IfThenElse(hn::Or(better, hn::IsNaN(x)), x, total);
  }
  return hn::Add(total, x);
}

template <Fold kFold>
HWY_INLINE Vec take_in(Vec total, Vec x, Vec centre) {
  if constexpr (kFold == Fold::kSumOfSquares) {
    const Vec deviation = hn::Sub(x, centre);
    return hn::MulAdd(deviation, deviation, total);
  }
  return merge<kFold>(total, kFold == Fold::kSumOfMagnitudes ? hn::Abs(x) : x);
}

template <Fold kFold>
HWY_INLINE float fold_run(const float* data, int64_t length, Vec centre) {
  Vec totals[kChains] = {neutral<kFold>(), neutral<kFold>(), neutral<kFold>(), neutral<kFold>()};
  int64_t i = 0;
  while (i + kChains * kLanes <= length) {
    LINNET_UNROLL
    for (Vec& total : totals) {
      total = take_in<kFold>(total, load(data + i), centre);
      i += kLanes;
    }
  }
  Vec total = merge<kFold>(merge<kFold>(totals[0], totals[1]), merge<kFold>(totals[2], totals[3]));
  const Vec filler = kFold == Fold::kSumOfSquares ? centre : neutral<kFold>();
  for (; i < length; i += kLanes) {
    total = take_in<kFold>(total, load_or(data + i, length - i, filler), centre);
  }
  if constexpr (kFold == Fold::kMax || kFold == Fold::kMin) {
    if (!hn::AllFalse(kFloats, hn::IsNaN(total))) return std::numeric_limits<float>::quiet_NaN();
    return hn::GetLane(kFold == Fold::kMax ? hn::MaxOfLanes(kFloats, total)
                                           : hn::MinOfLanes(kFloats, total));
  }
  return sum_of_lanes(total);
}

// kVectors of columns from `first` on. Only a single vector may be partly filled.
template <Fold kFold, int kVectors>
HWY_INLINE void fold_vectors(const Columns& source, int64_t first, const float* centres,
                             float* target) {
  const int64_t count = kVectors == 1 ? source.columns - first : kLanes;
  Vec totals[kVectors];
  Vec centre[kVectors];
  LINNET_UNROLL
  for (int v = 0; v < kVectors; ++v) {
    totals[v] = neutral<kFold>();
    centre[v] = centres != nullptr ? load_some(centres + first + v * kLanes, count) : zero();
  }
  for (int64_t row = 0; row < source.length; ++row) {
    const float* data = source.data + row * source.stride + first;
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      totals[v] = take_in<kFold>(totals[v], load_some(data + v * kLanes, count), centre[v]);
    }
  }
  LINNET_UNROLL
  for (int v = 0; v < kVectors; ++v) store_some(totals[v], target + first + v * kLanes, count);
}

template <Fold kFold>
void fold_as(const Columns& source, const float* centres, float* target) {
  if (source.stride == 1) {
    *target = fold_run<kFold>(source.data, source.length, splat(centres != nullptr ? *centres : 0));
    return;
  }
  int64_t first = 0;
  for (; first + kChains * kLanes <= source.columns; first += kChains * kLanes) {
    fold_vectors<kFold, kChains>(source, first, centres, target);
  }
  for (; first < source.columns; first += kLanes) {
    fold_vectors<kFold, 1>(source, first, centres, target);
  }
}

void fold_columns(Fold fold, const Columns& source, const float* centres, float* target) {
  constexpr std::array kFolds = {fold_as<Fold::kSum>, fold_as<Fold::kSumOfMagnitudes>,
                                 fold_as<Fold::kSumOfSquares>, fold_as<Fold::kMax>,
                                 fold_as<Fold::kMin>};
  kFolds[static_cast<size_t>(fold)](source, centres, target);
}

HWY_INLINE auto matches(Vec x, Vec wanted) { return hn::Or(hn::Eq(x, wanted), hn::IsNaN(x)); }

int64_t find_in_run(const float* data, int64_t length, float wanted, bool last) {
  const auto absent_from = [&](int64_t i) {
    return hn::AllFalse(kFloats, matches(load(data + i), splat(wanted)));
  };
  int64_t i = last ? length - 1 : 0;
  if (last) {
    while (i >= kLanes && absent_from(i + 1 - kLanes)) i -= kLanes;
  } else {
    while (i + kLanes < length && absent_from(i)) i += kLanes;
  }
  while (data[i] != wanted && !std::isnan(data[i])) i += last ? -1 : 1;
  return i;
}

void find_in_columns(const Columns& source, const float* wanted, bool last, int64_t* rows) {
  const auto [data, length, stride, columns] = source;
  if (stride == 1) {
    *rows = find_in_run(data, length, *wanted, last);
    return;
  }
  const hn::RebindToSigned<Floats> integers;
  for (int64_t first = 0; first < columns; first += kLanes) {
    const int64_t count = std::min(columns - first, kLanes);
    const Vec values = load_some(wanted + first, count);
    auto found = hn::Zero(integers);
    for (int64_t step = 0; step < length; ++step) {
      const int64_t row = last ? step : length - 1 - step;
      const auto match = matches(load_some(data + row * stride + first, count), values);
      found = hn::IfThenElse(hn::RebindMask(integers, match),
                             hn::Set(integers, static_cast<int32_t>(row)), found);
    }
    std::array<int32_t, kLanes> lanes;
    hn::StoreU(found, integers, lanes.data());
    std::copy_n(lanes.begin(), count, rows + first);
  }
}

void standardize(const float* source, int64_t rows, int64_t columns, const Standardization& terms,
                 float* target) {
  if (columns == 1) {
    const Vec mean = splat(*terms.means);
    const Vec factor = splat(*terms.factors);
    const Vec shift = splat(*terms.shifts);
    for (int64_t i = 0; i < rows; i += kLanes) {
      const Vec x = hn::Sub(load_some(source + i, rows - i), mean);
      store_some(hn::MulAdd(x, factor, shift), target + i, rows - i);
    }
    return;
  }
  const auto [means, factors, shifts] = terms;
  for (int64_t row = 0; row < rows; ++row, source += columns, target += columns) {
    for (int64_t i = 0; i < columns; i += kLanes) {
      const int64_t count = columns - i;
      const Vec x = hn::Sub(load_some(source + i, count), load_some(means + i, count));
      store_some(hn::MulAdd(x, load_some(factors + i, count), load_some(shifts + i, count)),
                 target + i, count);
    }
  }
}

// The sum of e^x, kept apart from the terms that are exactly 1. The logarithm of a sum just above 1
// would otherwise lose all its digits.
struct SumOfPowers {
  HWY_INLINE void add(Vec shifted) {
    const auto is_peak = hn::Eq(shifted, zero());
    peaks = hn::Add(peaks, hn::IfThenElseZero(is_peak, splat(1)));
    rest = hn::Add(rest, hn::IfThenZeroElse(is_peak, exp(shifted)));
  }

  Vec peaks;
  Vec rest;
};

void log_softmax_run(const float* source, int64_t length, float* target) {
  const Vec peak = splat(fold_run<Fold::kMax>(source, length, zero()));
  SumOfPowers sum = {zero(), zero()};
  for (int64_t i = 0; i < length; i += kLanes) {
    sum.add(hn::Sub(load_or(source + i, length - i, splat(-kUnbounded)), peak));
  }
  const Vec logarithm = splat(std::log1p(sum_of_lanes(sum.peaks) - 1 + sum_of_lanes(sum.rest)));
  for (int64_t i = 0; i < length; i += kLanes) {
    const Vec shifted = hn::Sub(load_some(source + i, length - i), peak);
    store_some(hn::Sub(shifted, logarithm), target + i, length - i);
  }
}

// These two do up to one vector of columns.
void log_softmax_vector(const Columns& source, Vec peak, float* target) {
  const auto [data, length, stride, count] = source;
  SumOfPowers sum = {zero(), zero()};
  for (int64_t i = 0; i < length * stride; i += stride) {
    sum.add(hn::Sub(load_some(data + i, count), peak));
  }
  std::array<float, kLanes> logarithms;
  store(hn::Add(hn::Sub(sum.peaks, splat(1)), sum.rest), logarithms.data());
  for (float& lane : logarithms) lane = std::log1p(lane);
  for (int64_t i = 0; i < length * stride; i += stride) {
    const Vec shifted = hn::Sub(load_some(data + i, count), peak);
    store_some(hn::Sub(shifted, load(logarithms.data())), target + i, count);
  }
}

void softmax_vector(const Columns& source, Vec peak, float* target) {
  const auto [data, length, stride, count] = source;
  Vec total = zero();
  for (int64_t i = 0; i < length * stride; i += stride) {
    const Vec power = exp(hn::Sub(load_some(data + i, count), peak));
    total = hn::Add(total, power);
    store_some(power, target + i, count);
  }
  const Vec scale = hn::Div(splat(1), total);
  for (int64_t i = 0; i < length * stride; i += stride) {
    store_some(hn::Mul(load_some(target + i, count), scale), target + i, count);
  }
}

void softmax_columns(const Columns& source, bool logarithm, float* target) {
  if (logarithm && source.stride == 1) return log_softmax_run(source.data, source.length, target);
  for (int64_t first = 0; first < source.columns; first += kLanes) {
    const Columns part = {source.data + first, source.length, source.stride,
                          std::min(source.columns - first, kLanes)};
    std::array<float, kLanes> peaks = {};
    fold_vectors<Fold::kMax, 1>(part, 0, nullptr, peaks.data());
    (logarithm ? log_softmax_vector : softmax_vector)(part, load(peaks.data()), target + first);
  }
}

// Each lane gathers for an output position of its own. Returns how many positions that covers.
int64_t resample_elements(const float* source, const Resampling& filter, float* target) {
  const hn::RebindToSigned<Floats> integers;
  const auto [sources, weights, taps, length, width] = filter;
  int64_t i = 0;
  for (; i + kLanes <= length; i += kLanes) {
    Vec sum = zero();
    for (int64_t entry = i; entry < taps * length; entry += length) {
      const Vec x = hn::GatherIndex(kFloats, source, hn::LoadU(integers, sources + entry));
      sum = hn::MulAdd(x, load(weights + entry), sum);
    }
    store(sum, target + i);
  }
  return i;
}

template <int kVectors>
HWY_INLINE void resample_vectors(const float* source, const Resampling& filter, int64_t position,
                                 int64_t first, float* target) {
  const int64_t count = kVectors == 1 ? filter.width - first : kLanes;
  Vec sums[kVectors];
  LINNET_UNROLL
  for (Vec& sum : sums) sum = zero();
  for (int64_t entry = position; entry < filter.taps * filter.length; entry += filter.length) {
    const float* data = source + filter.sources[entry] * filter.width + first;
    const Vec weight = splat(filter.weights[entry]);
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      sums[v] = hn::MulAdd(load_some(data + v * kLanes, count), weight, sums[v]);
    }
  }
  LINNET_UNROLL
  for (int v = 0; v < kVectors; ++v) store_some(sums[v], target + first + v * kLanes, count);
}

void resample(const float* source, const Resampling& given, float* target) {
  const Resampling filter = given;  // vector stores could alias the caller's
  const int64_t done = filter.width == 1 ? resample_elements(source, filter, target) : 0;
  for (int64_t position = done; position < filter.length; ++position) {
    float* row = target + position * filter.width;
    int64_t first = 0;
    for (; first + kChains * kLanes <= filter.width; first += kChains * kLanes) {
      resample_vectors<kChains>(source, filter, position, first, row);
    }
    for (; first < filter.width; first += kLanes) {
      resample_vectors<1>(source, filter, position, first, row);
    }
  }
}

}  // namespace

void add_axes(KernelTable& table) {
  table.fold_columns = fold_columns;
  table.find_in_columns = find_in_columns;
  table.standardize = standardize;
  table.softmax_columns = softmax_columns;
  table.resample = resample;
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
