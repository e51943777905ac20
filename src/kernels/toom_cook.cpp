// The three transforms of a Toom-Cook convolution. The products between them are ordinary ones.
#include <utility>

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
  activate(x, activation);

  Vec at_zero = x[0];
  Vec at_infinity = x[kPoints - 1];
  LINNET_UNROLL
  for (int i = 0; i < kPairs; ++i) {
    at_zero = hn::MulAdd(splat(kTable.at_zero[i + 1]), x[2 * i + 2], at_zero);
    at_infinity = hn::MulAdd(splat(kTable.at_infinity[i]), x[2 * i + 1], at_infinity);
  }
  store(at_zero, out);
  advance(out, point_stride);
  store(at_infinity, out);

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
    advance(out, point_stride);
    store(hn::MulAdd(a, odd, even), out);
    advance(out, point_stride);
    store(hn::NegMulAdd(a, odd, even), out);
  }
}

// A tile that hangs over an edge, or its last few channels.
HWY_NOINLINE void gather_edge(const Source& source, int64_t first, int64_t dilation, int64_t points,
                              int64_t channel, float* rows) {
  const int64_t count = source.channels - channel;
  for (int64_t i = 0, row = first; i < points; ++i, row += dilation) {
    const int64_t offset = (row - source.rows.begin) * source.row_stride + channel;
    const bool exists = count > 0 && source.rows.contains(row);
    store(exists ? load_some(source.data + offset, count) : zero(), rows + i * kLanes);
  }
}

template <int kPoints>
void transform_inputs(const Source& source, const Tiles& tiles, int64_t shift, float* staged,
                      int64_t point_stride, int64_t block_stride) {
  const int64_t depth = round_up(source.channels, kBlock);
  const int64_t whole_channels = source.channels - source.channels % kLanes;
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    const int64_t first = tiles.first_rows[tile] + shift;
    const bool inside =
        first >= source.rows.begin && first + (kPoints - 1) * tiles.dilation < source.rows.end;
    const int64_t start = (first - source.rows.begin) * source.row_stride;
    for (int64_t channel = 0; channel < depth; channel += kLanes) {
      std::array<float, kPoints * kLanes> edge;
      const float* in = edge.data();
      int64_t step = kLanes;
      if (HWY_LIKELY(inside && channel < whole_channels)) {
        in = source.data + start + channel;
        step = tiles.dilation * source.row_stride;
      } else {
        gather_edge(source, first, tiles.dilation, kPoints, channel, edge.data());
      }
      Vec x[kPoints];
      LINNET_UNROLL
      for (Vec& element : x) {
        element = load(in);
        advance(in, step);
      }
      float* out = staged + channel / kBlock * block_stride + tile * kBlock + channel % kBlock;
      transform_input<kPoints>(x, source.activation, out, point_stride);
    }
  }
}

template <int kPoints, int kOutputs>
HWY_INLINE void transform_output(const float* in, int64_t point_stride, Vec bias,
                                 Vec (&y)[kOutputs]) {
  LINNET_UNROLL
  for (Vec& output : y) output = bias;
  y[0] = hn::Add(y[0], load(in));
  advance(in, point_stride);
  y[kOutputs - 1] = hn::Add(y[kOutputs - 1], load(in));
  LINNET_UNROLL
  for (int pair = 0; pair < kPoints / 2 - 1; ++pair) {
    advance(in, point_stride);
    const Vec plus = load(in);
    advance(in, point_stride);
    const Vec minus = load(in);
    // Even powers see the sum of a pair, and odd ones its difference.
    const Vec by_parity[2] = {hn::Add(plus, minus), hn::Sub(plus, minus)};
    LINNET_UNROLL
    for (int j = 0; j < kOutputs; ++j) {
      const float power = kToom<kPoints>.powers[pair][j];
      y[j] = power == 1 ? hn::Add(by_parity[j % 2], y[j])
                        : hn::MulAdd(splat(power), by_parity[j % 2], y[j]);
    }
  }
}

HWY_NOINLINE void deliver_edge(const float* rows, const Tiles& tiles, const Sink& sink, int64_t row,
                               int64_t column) {
  for (int64_t j = 0; j < tiles.outputs; ++j, row += tiles.dilation) {
    Vec y[1] = {load(rows + j * kLanes)};
    if (row >= 0 && row < sink.rows.size()) deliver(y, sink, row, 1, column, sink.columns - column);
  }
}

template <int kPoints, int kOutputs>
void transform_outputs(const float* sums, int64_t point_stride, const Tiles& tiles,
                       const Sink& sink) {
  for (int64_t tile = 0; tile < tiles.count; ++tile, sums += kPanelWidth) {
    const int64_t first = tiles.first_rows[tile] - sink.rows.begin;
    const bool inside = first >= 0 && first + (kOutputs - 1) * tiles.dilation < sink.rows.size();
    for (int64_t column = 0; column < sink.columns; column += kLanes) {
      Vec y[kOutputs];
      transform_output<kPoints>(sums + column, point_stride, load(sink.bias + column), y);
      if (HWY_LIKELY(inside && column + kLanes <= sink.columns)) {
        deliver(y, sink, first, tiles.dilation, column, kLanes);
      } else {
        std::array<float, kOutputs * kLanes> edge;
        LINNET_UNROLL
        for (int j = 0; j < kOutputs; ++j) store(y[j], edge.data() + j * kLanes);
        deliver_edge(edge.data(), tiles, sink, first, column);
      }
    }
  }
}

// Indexed by the number of taps, from 2.
template <int kPoints, int... kIndex>
constexpr auto output_transforms(std::integer_sequence<int, kIndex...> /*taps*/) {
  return std::array{&transform_outputs<kPoints, std::max(kPoints - 1 - kIndex, 2)>...};
}

constexpr int64_t index_of(int64_t points) { return (points - kMinToomPoints) / 2; }

void toom_input(const Source& source, const Tiles& tiles, int64_t shift, float* staged,
                int64_t point_stride, int64_t block_stride) {
  static constexpr std::array kFunctions = {transform_inputs<4>, transform_inputs<6>,
                                            transform_inputs<8>, transform_inputs<10>,
                                            transform_inputs<12>};
  kFunctions[index_of(tiles.points)](source, tiles, shift, staged, point_stride, block_stride);
}

void toom_output(const float* sums, int64_t point_stride, const Tiles& tiles, const Sink& sink) {
  constexpr auto kTaps = std::make_integer_sequence<int, kMaxToomTaps - 1>();
  static constexpr std::array kFunctions = {
      output_transforms<4>(kTaps), output_transforms<6>(kTaps), output_transforms<8>(kTaps),
      output_transforms<10>(kTaps), output_transforms<12>(kTaps)};
  kFunctions[index_of(tiles.points)][tiles.points - tiles.outputs - 1](sums, point_stride, tiles,
                                                                       sink);
}

template <int kTaps>
void transform_weights(const float* factors, const float* weights, int64_t size, float* plus,
                       float* minus) {
  Vec splats[kTaps];
  LINNET_UNROLL
  for (int tap = 0; tap < kTaps; ++tap) splats[tap] = splat(factors[tap]);
  for (int64_t offset = 0; offset < size; offset += kLanes) {
    Vec by_parity[2];
    LINNET_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) {
      const Vec weight = load(weights + tap * size + offset);
      by_parity[tap % 2] = tap < 2 ? hn::Mul(splats[tap], weight)
                                   : hn::MulAdd(splats[tap], weight, by_parity[tap % 2]);
    }
    store(hn::Add(by_parity[0], by_parity[1]), plus + offset);
    store(hn::Sub(by_parity[0], by_parity[1]), minus + offset);
  }
}

void toom_weights(int64_t points, int64_t pair, const float* weights, int64_t taps, int64_t size,
                  float* plus, float* minus) {
  static constexpr std::array kTables = {kToom<4>, kToom<6>, kToom<8>, kToom<10>, kToom<12>};
  static constexpr std::array kFunctions = {
      transform_weights<2>, transform_weights<3>, transform_weights<4>, transform_weights<5>,
      transform_weights<6>, transform_weights<7>, transform_weights<8>};
  static_assert(kFunctions.size() == kMaxToomTaps - 1);
  kFunctions[taps - 2](kTables[index_of(points)].weights[pair].data(), weights, size, plus, minus);
}

}  // namespace

void add_toom_cook(KernelTable& table) {
  table.toom_input = toom_input;
  table.toom_weights = toom_weights;
  table.toom_output = toom_output;
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
