// The three transforms of a Toom-Cook convolution. The products between them are ordinary ones.
#include "kernels/toom_cook_points.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/toom_cook.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

template <int kPoints>
constexpr ToomCoefficients kToom = toom_coefficients(kPoints);

template <int kPoints>
HWY_INLINE void transform_input(Vec (&x)[kPoints], Activation activation, float* out,
                                int64_t point_stride) {
  constexpr int kPairs = kPoints / 2 - 1;
  constexpr const ToomCoefficients& kTable = kToom<kPoints>;
  if (activation.kind == Activation::Kind::kLeakyRelu) {
    LINNET_UNROLL
    for (Vec& element : x) element = leaky_relu(element, splat(activation.slope));
  } else if (activation.kind == Activation::Kind::kRelu) {
    LINNET_UNROLL
    for (Vec& element : x) element = relu(element);
  }

  Vec at_zero = x[0];
  Vec at_infinity = x[kPoints - 1];
  LINNET_UNROLL
  for (int i = 0; i < kPairs; ++i) {
    at_zero = hn::MulAdd(splat(kTable.at_zero[i + 1]), x[2 * i + 2], at_zero);
    at_infinity = hn::MulAdd(splat(kTable.at_infinity[i]), x[2 * i + 1], at_infinity);
  }
  store(at_zero, out);
  store(at_infinity, out + point_stride);

  LINNET_UNROLL
  for (int pair = 0; pair < kPairs; ++pair) {
    Vec even = x[kPoints - 2];
    Vec odd = x[kPoints - 3];
    LINNET_UNROLL
    for (int i = 0; i < kPairs - 1; ++i) {
      const Vec coefficient = splat(kTable.at_pair[pair][i]);
      even = hn::MulAdd(coefficient, x[2 * i + 2], even);
      odd = hn::MulAdd(coefficient, x[2 * i + 1], odd);
    }
    const Vec a = splat(kTable.powers[pair][1]);
    out += 2 * point_stride;
    store(hn::MulAdd(a, odd, even), out);
    store(hn::NegMulAdd(a, odd, even), out + point_stride);
  }
}

template <int kPoints>
struct InputTransform {
  static void run(const Source& shared, const Tiles& tiles, int64_t shift, float* staged,
                  int64_t point_stride, int64_t block_stride) {
    const Source source = shared;  // a copy, which no store can alias
    const int64_t depth = round_up(source.channels, kBlock);
    const int64_t dilation = tiles.dilation;
    const int64_t step = dilation * source.row_stride;
    for (int64_t tile = 0; tile < tiles.count; ++tile) {
      const int64_t first = tiles.first_rows[tile] + shift;
      const int64_t start = (first - source.rows.begin) * source.row_stride;
      const bool inside =
          source.rows.contains(first) && source.rows.contains(first + (kPoints - 1) * dilation);
      for (int64_t channel = 0; channel < depth; channel += kLanes) {
        const int64_t count = source.channels - channel;
        Vec x[kPoints];
        if (HWY_LIKELY(inside && count >= kLanes)) {
          const float* row = source.data + start + channel;
          LINNET_UNROLL
          for (int i = 0; i < kPoints; ++i) x[i] = load(row + i * step);
        } else {
          LINNET_UNROLL
          for (int i = 0; i < kPoints; ++i) {
            const bool exists = count > 0 && source.rows.contains(first + i * dilation);
            x[i] = exists ? load_some(source.data + (start + channel + i * step), count) : zero();
          }
        }
        float* out = staged + channel / kBlock * block_stride + tile * kBlock + channel % kBlock;
        transform_input<kPoints>(x, source.activation, out, point_stride);
      }
    }
  }
};

template <int kPoints>
struct OutputTransform {
  static constexpr int kPairs = kPoints / 2 - 1;

  static void run(const float* sums, int64_t point_stride, const Tiles& shared_tiles,
                  const Sink& shared) {
    const Sink sink = shared;
    const Tiles tiles = shared_tiles;
    for (int64_t tile = 0; tile < tiles.count; ++tile) {
      const int64_t first = tiles.first_rows[tile] - sink.rows.begin;
      const bool inside =
          first >= 0 && first + (tiles.outputs - 1) * tiles.dilation < sink.rows.size();
      for (int64_t column = 0; column < sink.columns; column += kLanes) {
        const float* in = sums + tile * kPanelWidth + column;
        if (HWY_LIKELY(inside && column + kLanes <= sink.columns)) {
          transform<true>(in, point_stride, tiles, sink, first, column);
        } else {
          transform<false>(in, point_stride, tiles, sink, first, column);
        }
      }
    }
  }

  template <bool kWhole>
  static HWY_INLINE void transform(const float* in, int64_t point_stride, const Tiles& tiles,
                                   const Sink& sink, int64_t row, int64_t column) {
    const Vec bias = load(sink.bias + column);
    const Vec at_zero = load(in);
    const Vec at_infinity = load(in + point_stride);
    Vec by_parity[2][kPairs];  // even powers see the sum of a pair, odd ones its difference
    LINNET_UNROLL
    for (int pair = 0; pair < kPairs; ++pair) {
      in += 2 * point_stride;
      const Vec plus = load(in);
      const Vec minus = load(in + point_stride);
      by_parity[0][pair] = hn::Add(plus, minus);
      by_parity[1][pair] = hn::Sub(plus, minus);
    }
    LINNET_UNROLL
    for (int j = 0; j < kPoints - 1; ++j, row += tiles.dilation) {
      Vec sum = j == 0 ? hn::Add(bias, at_zero) : bias;
      LINNET_UNROLL
      for (int pair = 0; pair < kPairs; ++pair) {
        sum = hn::MulAdd(splat(kToom<kPoints>.powers[pair][j]), by_parity[j % 2][pair], sum);
      }
      const bool last = j == tiles.outputs - 1;
      if (last) sum = hn::Add(sum, at_infinity);
      if (kWhole || (row >= 0 && row < sink.rows.size())) {
        deliver(sum, sink, row, column, kWhole ? kLanes : sink.columns - column);
      }
      if (last) break;
    }
  }
};

template <template <int> class Transform>
auto for_points(int64_t points) {
  static constexpr std::array kFunctions = {&Transform<4>::run,  &Transform<6>::run,
                                            &Transform<8>::run,  &Transform<10>::run,
                                            &Transform<12>::run, &Transform<14>::run};
  return kFunctions[(points - kMinToomPoints) / 2];
}

void toom_input(const Source& source, const Tiles& tiles, int64_t shift, float* staged,
                int64_t point_stride, int64_t block_stride) {
  for_points<InputTransform>(tiles.points)(source, tiles, shift, staged, point_stride,
                                           block_stride);
}

void toom_output(const float* sums, int64_t point_stride, const Tiles& tiles, const Sink& sink) {
  for_points<OutputTransform>(tiles.points)(sums, point_stride, tiles, sink);
}

void toom_weights(int64_t points, int64_t pair, const float* weights, int64_t taps, int64_t size,
                  float* plus, float* minus) {
  static constexpr std::array kTables = {kToom<4>,  kToom<6>,  kToom<8>,
                                         kToom<10>, kToom<12>, kToom<14>};
  const float* factors = kTables[(points - kMinToomPoints) / 2].weights[pair].data();
  constexpr int kGroup = 4;  // `size` is a multiple of kBlock panel rows, so of this many vectors
  for (int64_t offset = 0; offset < size; offset += kGroup * kLanes) {
    Vec by_parity[2][kGroup];
    LINNET_UNROLL
    for (int i = 0; i < kGroup; ++i) by_parity[0][i] = by_parity[1][i] = zero();
    for (int64_t tap = 0; tap < taps; tap += 2) {
      LINNET_UNROLL
      for (int parity = 0; parity < 2; ++parity) {
        if (tap + parity == taps) break;
        const Vec factor = splat(factors[tap + parity]);
        const float* in = weights + (tap + parity) * size + offset;
        LINNET_UNROLL
        for (int i = 0; i < kGroup; ++i) {
          by_parity[parity][i] = hn::MulAdd(factor, load(in + i * kLanes), by_parity[parity][i]);
        }
      }
    }
    LINNET_UNROLL
    for (int i = 0; i < kGroup; ++i) {
      store(hn::Add(by_parity[0][i], by_parity[1][i]), plus + offset + i * kLanes);
      store(hn::Sub(by_parity[0][i], by_parity[1][i]), minus + offset + i * kLanes);
    }
  }
}

}  // namespace

void add_toom_cook(KernelTable& table) {
  table.toom_input = toom_input;
  table.toom_weights = toom_weights;
  table.toom_output = toom_output;
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
