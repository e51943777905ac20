// Windows that slide over each channel of an image by itself: depthwise filters and pooling.
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/windows.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

// kPixels neighbouring outputs. A line is the inputs that kTaps neighbouring taps read for them,
// each loaded once. With one tap in a line, any window will do.
template <int kPixels, int kTaps, int kStride>
struct DepthwiseTile {
  static constexpr int kSpan = (kPixels - 1) * kStride + kTaps;

  static HWY_INLINE void locate(const Image& image, const Window& window, int64_t y, int64_t x,
                                const float** pixels) {
    const int64_t step = kTaps > 1 ? 1 : window.x.stride;
    for (int64_t row = 0; row < window.y.taps; ++row) {
      const int64_t input_y = window.y.first(y) + row * window.y.dilation;
      for (int64_t tap = 0; tap < window.x.taps; tap += kTaps, pixels += kSpan) {
        const int64_t first = window.x.first(x) + tap * window.x.dilation;
        if (image.rows.contains(input_y) && first >= 0 &&
            first + (kSpan - 1) * step < image.width) {
          const float* pixel = image.pixel(input_y, first);
          LINNET_UNROLL
          for (int i = 0; i < kSpan; ++i) pixels[i] = pixel + i * step * image.pixel_stride;
        } else {
          for (int i = 0; i < kSpan; ++i) pixels[i] = image.pixel(input_y, first + i * step);
        }
      }
    }
  }

  static HWY_INLINE void add_line(const float* const* pixels, const float* weights,
                                  int64_t tap_stride, int64_t channel, Vec (&sums)[kPixels]) {
    Vec factors[kTaps];
    LINNET_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) factors[tap] = load(weights + tap * tap_stride);
    LINNET_UNROLL
    for (int i = 0; i < kSpan; ++i) {
      const Vec x = load(pixels[i] + channel);
      LINNET_UNROLL
      for (int tap = 0; tap < kTaps; ++tap) {
        const int start = i - tap;
        if (start < 0 || start % kStride != 0 || start / kStride >= kPixels) continue;
        sums[start / kStride] = accumulate(sums[start / kStride], x, factors[tap]);
      }
    }
  }

  // The last tile and the last vector overlap those before them, rather than being short.
  static void run(const Image& image, const Window& window, int64_t y, const float* weights,
                  const float** pixels, const Sink& shared) {
    const Sink sink = shared;
    const int64_t lines = window.taps() / kTaps;
    const int64_t channels = image.channels;
    for (int64_t next = 0; next < sink.rows.end; next += kPixels) {
      const int64_t x = std::min(next, sink.rows.end - kPixels);
      locate(image, window, y, x, pixels);
      for (int64_t done = 0; done < channels; done += kLanes) {
        const int64_t channel = std::min(done, channels - kLanes);
        Vec sums[kPixels];
        LINNET_UNROLL
        for (Vec& sum : sums) sum = load(sink.bias + channel);
        for (int64_t line = 0; line < lines; ++line) {
          add_line(pixels + line * kSpan, weights + line * kTaps * channels + channel, channels,
                   channel, sums);
        }
        deliver(sums, sink, x, 1, channel, kLanes);
      }
    }
  }
};

void depthwise_row(const Image& image, const Window& window, int64_t y, const float* weights,
                   const float** pixels, const Sink& sink) {
  constexpr int kPixels = kDepthwisePixels;
  const auto is = [&](int64_t taps, int64_t stride) {
    return window.x.taps == taps && window.x.stride == stride && window.x.dilation == 1;
  };
  auto* run = DepthwiseTile<kPixels, 1, 1>::run;
  if (is(3, 1)) run = DepthwiseTile<kPixels, 3, 1>::run;
  if (is(3, 2)) run = DepthwiseTile<kPixels, 3, 2>::run;
  if (is(5, 1)) run = DepthwiseTile<kPixels, 5, 1>::run;
  if (is(5, 2)) run = DepthwiseTile<kPixels, 5, 2>::run;
  if (is(7, 1)) run = DepthwiseTile<kPixels, 7, 1>::run;
  if (sink.rows.end < kPixels) run = DepthwiseTile<1, 1, 1>::run;
  run(image, window, y, weights, pixels, sink);
}

// The part of one output's window that lies on the image.
struct Patch {
  const float* first = nullptr;
  int64_t rows = 0;
  int64_t row_step = 0;
  int64_t columns = 0;
  int64_t column_step = 0;
};

// kVectors vectors of channels, of which the last has `count` lanes.
template <bool kMax, int kVectors>
HWY_INLINE void pool_channels(const Patch& patch, int64_t channel, int64_t count, float scale,
                              float* out) {
  Vec results[kVectors];
  LINNET_UNROLL
  for (Vec& result : results) result = splat(kMax ? -std::numeric_limits<float>::infinity() : 0);
  for (int64_t row = 0; row < patch.rows; ++row) {
    const float* in = patch.first + row * patch.row_step + channel;
    for (int64_t column = 0; column < patch.columns; ++column, in += patch.column_step) {
      LINNET_UNROLL
      for (int i = 0; i < kVectors; ++i) {
        const Vec x = load_some(in + i * kLanes, count);
        results[i] = kMax ? hn::IfThenElse(hn::IsNaN(x), x, at_least(results[i], x))
                          : hn::Add(results[i], x);
      }
    }
  }
  LINNET_UNROLL
  for (int i = 0; i < kVectors; ++i) {
    store_some(kMax ? results[i] : hn::Mul(results[i], splat(scale)), out + channel + i * kLanes,
               count);
  }
}

template <bool kMax>
HWY_INLINE void pool_pixel(const Patch& patch, int64_t channels, float scale, float* out) {
  constexpr int kVectors = 4;
  int64_t channel = 0;
  for (; channel + kVectors * kLanes <= channels; channel += kVectors * kLanes) {
    pool_channels<kMax, kVectors>(patch, channel, kLanes, scale, out);
  }
  for (; channel < channels; channel += kLanes) {
    pool_channels<kMax, 1>(patch, channel, channels - channel, scale, out);
  }
}

void pool_row(const Image& image, int64_t height, const Window& window, Pooling pooling, int64_t y,
              int64_t width, float* out) {
  const auto counted = [&](const WindowAxis& axis, int64_t output, int64_t length) {
    const Range padded = {-axis.padding, length + axis.end_padding};
    return axis.taps_within(output, pooling == Pooling::kMean ? Range{0, length} : padded).size();
  };
  const Range rows = window.y.taps_within(y, image.rows);
  const int64_t counted_rows = counted(window.y, y, height);
  for (int64_t x = 0; x < width; ++x, out += image.channels) {
    const Range columns = window.x.taps_within(x, {0, image.width});
    const Patch patch = {image.pixel(window.y.first(y) + rows.begin * window.y.dilation,
                                     window.x.first(x) + columns.begin * window.x.dilation),
                         columns.empty() ? 0 : rows.size(),
                         window.y.dilation * image.width * image.pixel_stride, columns.size(),
                         window.x.dilation * image.pixel_stride};
    if (pooling == Pooling::kMax) {
      pool_pixel<true>(patch, image.channels, 1, out);
    } else {
      const int64_t count = counted_rows * counted(window.x, x, image.width);
      pool_pixel<false>(patch, image.channels, 1 / static_cast<float>(std::max<int64_t>(count, 1)),
                        out);
    }
  }
}

}  // namespace

void add_windows(KernelTable& table) {
  table.depthwise_row = depthwise_row;
  table.pool_row = pool_row;
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
