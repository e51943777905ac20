// What a decoder does with its cache for each token.
//
// A single query would leave all of a panel's lanes but one idle. Here they hold steps of depth,
// then keys, then columns of the values.
#include <limits>

#include "base/small_floats.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/decoding.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

using Half = hwy::float16_t;
constexpr hn::Rebind<Half, Floats> kHalves;
constexpr float kLargestHalf = 65504;
constexpr float kInfinity = std::numeric_limits<float>::infinity();

HWY_INLINE Vec load_stored(const float* data, int64_t count) { return load_some(data, count); }

HWY_INLINE Vec load_stored(const Half* data, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) return hn::PromoteTo(kFloats, hn::LoadU(kHalves, data));
  std::array<Half, kLanes> lanes = {};
  std::copy_n(data, count, lanes.data());
  return hn::PromoteTo(kFloats, hn::LoadU(kHalves, lanes.data()));
}

// Lane i of the result is the sum of the lanes of vectors[i], which are overwritten.
template <int kCount = kLanes>
HWY_INLINE Vec sums_of_lanes(Vec* vectors) {
#if HWY_TARGET != HWY_SCALAR
  if constexpr (kCount > 1) {
    LINNET_UNROLL
    for (int i = 0; i < kCount; i += 2) {
      vectors[i / 2] = hn::Add(hn::ConcatEven(kFloats, vectors[i + 1], vectors[i]),
                               hn::ConcatOdd(kFloats, vectors[i + 1], vectors[i]));
    }
    return sums_of_lanes<kCount / 2>(vectors);
  }
#endif
  return vectors[0];
}

template <typename Element>
class HeadRun {
 public:
  HeadRun(const QuerySegment& segment, int64_t head)
      : segment_(segment),
        head_(head),
        query_(segment.queries + head * segment.depth),
        results_(segment.results + head * (segment.width + 2)) {}

  void run() {
    if (head_ == 0 && !segment_.is_fetched) {
      for (int64_t key = 0; key < segment_.length; ++key) fetch(segment_.keys, key, segment_.depth);
      for (int64_t key = 0; key < segment_.length; ++key)
        fetch(segment_.values, key, segment_.width);
    }
    int64_t key = 0;
    for (; key + kLanes <= segment_.length && segment_.depth % kLanes == 0; key += kLanes) {
      fetch_share(&QuerySegment::keys, segment_.depth, key);
      score_batch(key);
    }
    for (; key < segment_.length; ++key) score_one(key);
    if (segment_.mask.data != nullptr) apply_mask();
    weigh();

    constexpr int kVectors = std::min<int>(64 / kLanes, 8);
    int64_t column = 0;
    for (; column + kVectors * kLanes <= segment_.width; column += kVectors * kLanes)
      add_values<kVectors>(column, kLanes);
    for (; column < segment_.width; column += kLanes)
      add_values<1>(column, segment_.width - column);
  }

 private:
  static const Element* row(const StoredRows& rows, int64_t key) {
    return static_cast<const Element*>(rows.data) + key * rows.row_stride;
  }

  HWY_INLINE static void fetch(const StoredRows& rows, int64_t key, int64_t columns) {
    constexpr int64_t kLine = 64 / sizeof(Element);
    for (int64_t at = 0; at < columns; at += kLine) __builtin_prefetch(row(rows, key) + at, 0, 2);
  }

  // Only the first head would wait for memory, so all take turns at fetching the next segment.
  HWY_INLINE void fetch_share(StoredRows QuerySegment::* rows, int64_t columns,
                              int64_t first) const {
    if (segment_.next == nullptr) return;
    const int64_t end = std::min(first + kLanes, segment_.next->length);
    for (int64_t key = first + head_; key < end; key += segment_.heads)
      fetch(segment_.next->*rows, key, columns);
  }

  HWY_INLINE void score_batch(int64_t first) {
    Vec sums[kLanes];
    LINNET_UNROLL
    for (Vec& sum : sums) sum = zero();
    for (int64_t step = 0; step < segment_.depth; step += kLanes) {
      const Vec query = load(query_ + step);
      const Element* key = row(segment_.keys, first) + step;
      LINNET_UNROLL
      for (Vec& sum : sums) {
        sum = hn::MulAdd(query, load_stored(key, kLanes), sum);
        advance(key, segment_.keys.row_stride);
      }
    }
    store(sums_of_lanes(sums), &weights_[first]);
  }

  HWY_INLINE void score_one(int64_t key) {
    Vec sum = zero();
    for (int64_t step = 0; step < segment_.depth; step += kLanes) {
      const int64_t left = segment_.depth - step;
      sum = hn::MulAdd(load_stored(row(segment_.keys, key) + step, left),
                       load_some(query_ + step, left), sum);
    }
    weights_[key] = sum_of_lanes(sum);
  }

  void apply_mask() {
    const Matrix& mask = segment_.mask;
    for (int64_t key = 0; key < segment_.length; ++key) {
      const float bias = mask.data[head_ * mask.row_stride + key * mask.column_stride];
      weights_[key] = bias <= kHidingMask ? bias : weights_[key] + bias;
    }
  }

  void weigh() {
    const int64_t padded = round_up(segment_.length, kLanes);
    std::fill(weights_.begin() + segment_.length, weights_.begin() + padded, -kInfinity);
    Vec peaks = splat(-kInfinity);
    for (int64_t key = 0; key < padded; key += kLanes)
      peaks = at_least(peaks, load(&weights_[key]));
    const float peak = hn::GetLane(hn::MaxOfLanes(kFloats, peaks));
    const Vec shift = splat(peak == -kInfinity ? 0 : peak);
    Vec total = zero();
    for (int64_t key = 0; key < padded; key += kLanes) {
      const Vec weights = exp_of_negative(hn::Sub(load(&weights_[key]), shift));
      total = hn::Add(total, weights);
      store(weights, &weights_[key]);
    }
    results_[segment_.width] = peak;
    results_[segment_.width + 1] = sum_of_lanes(total);
  }

  template <int kVectors>
  HWY_INLINE void add_values(int64_t column, int64_t lanes) const {
    Vec sums[kVectors];
    LINNET_UNROLL
    for (Vec& sum : sums) sum = zero();
    const Element* values = row(segment_.values, 0) + column;
    const int64_t stride = segment_.values.row_stride;
    for (int64_t first = 0; first < segment_.length; first += kLanes) {
      if (column == 0) fetch_share(&QuerySegment::values, segment_.width, first);
      const int64_t end = std::min(first + kLanes, segment_.length);
      for (int64_t key = first; key < end; ++key, advance(values, stride)) {
        const Vec weight = splat(weights_[key]);
        LINNET_UNROLL
        for (int i = 0; i < kVectors; ++i)
          sums[i] = hn::MulAdd(weight, load_stored(values + i * kLanes, lanes), sums[i]);
      }
    }
    LINNET_UNROLL
    for (int i = 0; i < kVectors; ++i) store_some(sums[i], results_ + column + i * kLanes, lanes);
  }

  const QuerySegment& segment_;
  int64_t head_;
  const float* query_;
  float* results_;
  alignas(64) std::array<float, kSegmentKeys> weights_;  // scores at first
};

void attend(const QuerySegment& segment) {
  for (int64_t head = 0; head < segment.heads; ++head) {
    segment.has_halves ? HeadRun<Half>(segment, head).run() : HeadRun<float>(segment, head).run();
  }
}

void rotate(const float* source, const float* cosines, const float* sines, int64_t pairs,
            float* target) {
  for (int64_t pair = 0; pair < pairs; pair += kLanes) {
    const int64_t left = pairs - pair;
    const Vec x = load_some(source + pair, left);
    const Vec y = load_some(source + pairs + pair, left);
    const Vec cosine = load_some(cosines + pair, left);
    const Vec sine = load_some(sines + pair, left);
    store_some(hn::NegMulAdd(y, sine, hn::Mul(x, cosine)), target + pair, left);
    store_some(hn::MulAdd(x, sine, hn::Mul(y, cosine)), target + pairs + pair, left);
  }
}

void narrow(const float* source, int64_t count, void* target) {
  // Without an instruction for it, Highway truncates.
  constexpr bool kRounds =
      HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3 || HWY_TARGET == HWY_NEON;
  int64_t i = 0;
  for (; kRounds && i + kLanes <= count; i += kLanes) {
    const Vec wide = at_most(at_least(load(source + i), -kLargestHalf), kLargestHalf);
    hn::StoreU(hn::DemoteTo(kHalves, wide), kHalves, static_cast<Half*>(target) + i);
  }
  for (; i < count; ++i)
    static_cast<uint16_t*>(target)[i] =
        to_float16(std::clamp(source[i], -kLargestHalf, kLargestHalf));
}

void widen(const void* source, int64_t count, float* target) {
  for (int64_t i = 0; i < count; i += kLanes) {
    store_some(load_stored(static_cast<const Half*>(source) + i, count - i), target + i, count - i);
  }
}

// In the way that products with one row read their weights.
float stream_through(const float* data, int64_t count) {
  constexpr int64_t kLine = 16;
  constexpr int64_t kAhead = 1024;
  constexpr int kVectors = 4 * kLine / kLanes;
  Vec sums[4] = {zero(), zero(), zero(), zero()};
  for (int64_t at = 0; at + 4 * kLine <= count; at += 4 * kLine) {
    LINNET_UNROLL
    for (int line = 0; line < 4; ++line)
      __builtin_prefetch(data + std::min(at + line * kLine + kAhead, count));
    LINNET_UNROLL
    for (int i = 0; i < kVectors; ++i)
      sums[i % 4] = hn::Add(sums[i % 4], load(data + at + i * kLanes));
  }
  return sum_of_lanes(hn::Add(hn::Add(sums[0], sums[1]), hn::Add(sums[2], sums[3])));
}

}  // namespace

void add_decoding(KernelTable& table) {
  table.decoding = {attend, rotate, narrow, widen};
  table.stream_through = stream_through;
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
