// The three transforms of a convolution by Fourier transform. Each lane is a channel of its own.
#include <numbers>

#include "kernels/fourier_points.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/fourier.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

constexpr int kLength = kFourierLength;

// cos(2 pi i / kLength), by its series.
constexpr std::array<float, kLength> kCosines = [] {
  std::array<float, kLength> cosines = {};
  for (int i = 0; i < kLength; ++i) {
    const double angle = 2 * std::numbers::pi * std::min(i, kLength - i) / kLength;
    double sum = 0;
    double term = 1;
    for (int power = 0; power < 40; power += 2) {
      sum += term;
      term *= -angle * angle / ((power + 1) * (power + 2));
    }
    cosines[i] = i % (kLength / 2) == kLength / 4 ? 0 : static_cast<float>(sum);
  }
  return cosines;
}();

constexpr float cosine(int64_t turns) { return kCosines[turns % kLength]; }
constexpr float sine(int64_t turns) { return cosine(turns + 3 * kLength / 4); }

// The spectrum of kSize real numbers: bin k has its real part at k, and its imaginary part at
// kSize - k.
template <int kSize>
HWY_INLINE void forward(const float* in, int64_t step, Vec (&bins)[kSize]) {
  if constexpr (kSize == 1) {
    bins[0] = load(in);
  } else {
    constexpr int kHalf = kSize / 2;
    Vec even[kHalf];
    Vec odd[kHalf];
    forward(in, 2 * step, even);
    advance(in, step);
    forward(in, 2 * step, odd);
    bins[0] = hn::Add(even[0], odd[0]);
    bins[kHalf] = hn::Sub(even[0], odd[0]);
    if constexpr (kSize >= 4) {
      bins[kHalf / 2] = even[kHalf / 2];
      bins[kSize - kHalf / 2] = hn::Neg(odd[kHalf / 2]);
    }
    LINNET_UNROLL
    for (int k = 1; k < kHalf / 2; ++k) {
      const Vec c = splat(cosine(k * kLength / kSize));
      const Vec s = splat(sine(k * kLength / kSize));
      const Vec real = hn::MulAdd(c, odd[k], hn::Mul(s, odd[kHalf - k]));
      const Vec imaginary = hn::NegMulAdd(s, odd[k], hn::Mul(c, odd[kHalf - k]));
      bins[k] = hn::Add(even[k], real);
      bins[kHalf - k] = hn::Sub(even[k], real);
      bins[kSize - k] = hn::Add(imaginary, even[kHalf - k]);
      bins[kHalf + k] = hn::Sub(imaginary, even[kHalf - k]);
    }
  }
}

// The inverse, times kSize. The results go kStep vectors apart.
template <int kSize, int64_t kStep = 1>
HWY_INLINE void backward(const Vec (&bins)[kSize], float* out) {
  if constexpr (kSize == 1) {
    store(bins[0], out);
  } else {
    constexpr int kHalf = kSize / 2;
    Vec even[kHalf];
    Vec odd[kHalf];
    even[0] = hn::Add(bins[0], bins[kHalf]);
    odd[0] = hn::Sub(bins[0], bins[kHalf]);
    if constexpr (kSize >= 4) {
      even[kHalf / 2] = hn::Add(bins[kHalf / 2], bins[kHalf / 2]);
      odd[kHalf / 2] = hn::Mul(bins[kSize - kHalf / 2], splat(-2));
    }
    LINNET_UNROLL
    for (int k = 1; k < kHalf / 2; ++k) {
      const Vec c = splat(cosine(k * kLength / kSize));
      const Vec s = splat(sine(k * kLength / kSize));
      const Vec real = hn::Sub(bins[k], bins[kHalf - k]);
      const Vec imaginary = hn::Add(bins[kSize - k], bins[kHalf + k]);
      even[k] = hn::Add(bins[k], bins[kHalf - k]);
      even[kHalf - k] = hn::Sub(bins[kSize - k], bins[kHalf + k]);
      odd[k] = hn::NegMulAdd(s, imaginary, hn::Mul(c, real));
      odd[kHalf - k] = hn::MulAdd(s, real, hn::Mul(c, imaginary));
    }
    backward<kHalf, 2 * kStep>(even, out);
    backward<kHalf, 2 * kStep>(odd, out + kStep * kLanes);
  }
}

// The bins in the order of their points.
constexpr int bin_at(int index) {
  return index % 2 == 0 ? index / 2 + 1 : kLength / 2 - (index / 2 + 1);
}

HWY_NOINLINE void transform_input(const float* in, int64_t step, float* out, int64_t point_stride) {
  Vec bins[kLength];
  forward(in, step, bins);
  LINNET_UNROLL
  for (int index = 0; index < kLength / 2 - 1; ++index) {
    const int bin = bin_at(index);
    store(bins[bin], out);
    store(bins[kLength - bin], out + point_stride);
    store(hn::Add(bins[bin], bins[kLength - bin]), out + 2 * point_stride);
    advance(out, 3 * point_stride);
  }
  store(bins[0], out);
  store(bins[kLength / 2], out + point_stride);
}

// For a tile that hangs over an edge, its last few channels, or a source with an activation.
void gather_rows(const Source& source, int64_t first, int64_t dilation, int64_t channel,
                 float* rows) {
  const int64_t count = source.channels - channel;
  const Range live = Range{0, count > 0 ? kLength : 0}.intersect(
      {ceil_div(source.rows.begin - first, dilation), ceil_div(source.rows.end - first, dilation)});
  if (live.size() < kLength) std::fill_n(rows, kLength * kLanes, 0.0F);
  if (live.empty()) return;
  const Activation activation = source.activation;
  const int64_t step = dilation * source.row_stride;
  const float* in = source.data +
                    (first + live.begin * dilation - source.rows.begin) * source.row_stride +
                    channel;
  for (int64_t i = 0; i < live.size(); ++i) {
    store(activate(load_some(in + i * step, count), activation), rows + (live.begin + i) * kLanes);
  }
}

void fourier_input(const Source& source, const Tiles& tiles, int64_t shift, float* staged,
                   int64_t point_stride, int64_t block_stride) {
  const int64_t depth = round_up(source.channels, kBlock);
  const bool is_plain = source.activation.kind == Activation::Kind::kNone;
  for (int64_t tile = 0; tile < tiles.count; ++tile) {
    const int64_t first = tiles.first_rows[tile] + shift;
    const bool inside =
        first >= source.rows.begin && first + (kLength - 1) * tiles.dilation < source.rows.end;
    for (int64_t channel = 0; channel < depth; channel += kLanes) {
      float* out = staged + channel / kBlock * block_stride + tile * kBlock + channel % kBlock;
      if (inside && is_plain && channel + kLanes <= source.channels) {
        transform_input(source.data + (first - source.rows.begin) * source.row_stride + channel,
                        tiles.dilation * source.row_stride, out, point_stride);
      } else {
        alignas(64) std::array<float, kLength * kLanes> rows;
        gather_rows(source, first, tiles.dilation, channel, rows.data());
        transform_input(rows.data(), kLanes, out, point_stride);
      }
    }
  }
}

// A convolution layer correlates, so these are the conjugate's. They also undo backward()'s gain.
// The taps of even and of odd number are summed apart, which gives two bins for the work of one.
void fourier_weights(int64_t group, const float* weights, int64_t taps, int64_t size,
                     float* points) {
  const bool is_last = group == kFourierGroups - 1;
  std::array<std::array<float, 2>, kMaxFourierTaps> factors;
  for (int64_t tap = 0; tap < taps; ++tap) {
    const float c = cosine((group + 1) * tap) / kLength;
    const float s = sine((group + 1) * tap) / kLength;
    // The middle bin's cosines are 0 at odd taps, and its sines at even ones.
    factors[tap] = {is_last ? 1.0F / kLength : c, is_last ? c + s : s};
  }
  for (int64_t offset = 0; offset < size; offset += kPanelWidth) {
    Vec sums[kPanelVectors][2][2];  // by vector, parity and factor
    const auto add_tap = [&](int64_t tap, int parity, bool is_first) HWY_ATTR {
      LINNET_UNROLL
      for (int v = 0; v < kPanelVectors; ++v) {
        const Vec weight = load(weights + tap * size + offset + v * kLanes);
        LINNET_UNROLL
        for (int i = 0; i < 2; ++i) {
          Vec& sum = sums[v][parity][i];
          sum = hn::MulAdd(splat(factors[tap][i]), weight, is_first ? zero() : sum);
        }
      }
    };
    add_tap(0, 0, true);
    add_tap(1, 1, true);
    for (int64_t tap = 2; tap + 1 < taps; tap += 2) {
      add_tap(tap, 0, false);
      add_tap(tap + 1, 1, false);
    }
    if (taps % 2 == 1) add_tap(taps - 1, 0, false);

    LINNET_UNROLL
    for (int v = 0; v < kPanelVectors; ++v) {
      const auto& [even, odd] = sums[v];
      float* out = points + offset + v * kLanes;
      const Vec real = is_last ? even[1] : hn::Add(even[0], odd[0]);
      const Vec imaginary = is_last ? odd[1] : hn::Add(even[1], odd[1]);
      store(real, out);
      store(imaginary, out + size);
      store(hn::Add(real, imaginary), out + 2 * size);
      const Vec mirrored = hn::Sub(even[0], odd[0]);
      const Vec other = hn::Sub(odd[1], even[1]);
      store(is_last ? hn::Add(even[0], odd[0]) : mirrored, out + 3 * size);
      store(is_last ? mirrored : other, out + 4 * size);
      if (!is_last) store(hn::Add(mirrored, other), out + 5 * size);
    }
  }
}

HWY_NOINLINE void transform_output(const float* in, int64_t point_stride, const float* bias,
                                   float* rows) {
  Vec bins[kLength];
  LINNET_UNROLL
  for (int index = 0; index < kLength / 2 - 1; ++index) {
    const Vec reals = load(in);
    const Vec imaginaries = load(in + point_stride);
    bins[bin_at(index)] = hn::Sub(reals, imaginaries);
    bins[kLength - bin_at(index)] =
        hn::Sub(load(in + 2 * point_stride), hn::Add(reals, imaginaries));
    advance(in, 3 * point_stride);
  }
  bins[0] = hn::Add(load(in), load(bias));
  bins[kLength / 2] = load(in + point_stride);
  backward(bins, rows);
}

// Delivers as many of the `wanted` rows of a tile as come in whole groups, and returns the rest.
// `rows` is [vector][kLength][lane].
template <int kVectors, int kRows>
HWY_INLINE Range deliver_rows(const float* rows, Range wanted, const Sink& sink, int64_t first,
                              int64_t dilation) {
  for (; wanted.size() >= kRows; wanted.begin += kRows) {
    Vec group[kVectors][kRows];
    LINNET_UNROLL
    for (int i = 0; i < kVectors * kRows; ++i) {
      group[i / kRows][i % kRows] =
          load(rows + (i / kRows * kLength + wanted.begin + i % kRows) * kLanes);
    }
    deliver_vectors<kVectors>(group, sink, first + wanted.begin * dilation, dilation, 0,
                              sink.columns - (kVectors - 1) * kLanes);
  }
  return wanted;
}

// A panel's part of a row is a line or two, too far from the next for the processor to foresee.
HWY_INLINE void prefetch_tile(const Tiles& tiles, int64_t tile, const Sink& sink) {
  const int64_t first = tiles.first_rows[tile] - sink.rows.begin;
  const int64_t end = std::min(first + tiles.outputs * tiles.dilation, sink.rows.size());
  for (int64_t row = first; row >= 0 && row < end; row += tiles.dilation) {
    for (int64_t column = 0; column < sink.columns; column += kBlock) {
      __builtin_prefetch(sink.data + row * sink.row_stride + column, 1, 2);
      for (const Sink::Operand& addend : sink.addends) {
        if (addend.data == nullptr) break;
        __builtin_prefetch(addend.data + row * addend.row_stride + column, 0, 2);
      }
    }
  }
}

void fourier_output(const float* sums, int64_t point_stride, const Tiles& tiles,
                    const Sink& shared) {
  const Sink sink = shared;
  for (int64_t tile = 0; tile < tiles.count; ++tile, sums += kPanelWidth) {
    const int64_t first = tiles.first_rows[tile] - sink.rows.begin;
    Range wanted = Range{0, tiles.outputs}.intersect(
        {ceil_div(-first, tiles.dilation), ceil_div(sink.rows.size() - first, tiles.dilation)});
    if (tile + 1 < tiles.count) prefetch_tile(tiles, tile + 1, sink);
    alignas(64) std::array<float, kLength * kPanelWidth> rows;
    for (int64_t column = 0; column < sink.columns; column += kLanes) {
      transform_output(sums + column, point_stride, sink.bias + column, &rows[column * kLength]);
    }
    if (sink.columns > kLanes) {
      wanted = deliver_rows<kPanelVectors, 4>(rows.data(), wanted, sink, first, tiles.dilation);
      deliver_rows<kPanelVectors, 1>(rows.data(), wanted, sink, first, tiles.dilation);
    } else {
      deliver_rows<1, 1>(rows.data(), wanted, sink, first, tiles.dilation);
    }
  }
}

}  // namespace

void add_fourier(KernelTable& table) {
  table.fourier_input = fourier_input;
  table.fourier_weights = fourier_weights;
  table.fourier_output = fourier_output;
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
