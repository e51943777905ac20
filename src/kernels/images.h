// What the kernels for channels-last images work on.
#pragma once

#include <cstdint>

#include "base/range.h"

namespace linnet::kernels {

// Some channels of one image. Its rows follow each other without a gap.
struct Image {
  const float* data = nullptr;  // the first pixel of row `rows.begin`
  Range rows;                   // every other row is padding, and is not read
  int64_t width = 0;
  int64_t pixel_stride = 0;
  int64_t channels = 0;
  const float* zeros = nullptr;  // a pixel of padding

  const float* pixel(int64_t y, int64_t x) const {
    const bool exists = rows.contains(y) && Range{0, width}.contains(x);
    return exists ? data + ((y - rows.begin) * width + x) * pixel_stride : zeros;
  }
};

// Along one axis, output i reads the inputs first(i) + tap * dilation.
struct WindowAxis {
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padding = 0;
  int64_t end_padding = 0;

  int64_t first(int64_t output) const { return output * stride - padding; }
  int64_t extent() const { return (taps - 1) * dilation + 1; }
  Range reads(Range outputs) const {
    return {first(outputs.begin), first(outputs.end - 1) + extent()};
  }
  // Those of an output's taps that fall on these inputs.
  Range taps_within(int64_t output, Range inputs) const {
    const Range relative = {inputs.begin - first(output), inputs.end - first(output)};
    if (dilation == 1) return Range{0, taps}.intersect(relative);
    return Range{0, taps}.intersect(
        {ceil_div(relative.begin, dilation), ceil_div(relative.end, dilation)});
  }
};

struct Window {
  WindowAxis y;
  WindowAxis x;

  int64_t taps() const { return y.taps * x.taps; }
};

// The depthwise kernel computes this many pixels of a row at once.
inline constexpr int64_t kDepthwisePixels = 7;

enum class Pooling : uint8_t { kMax, kMean, kMeanWithPadding };

// A block of Winograd tiles, each `points` squared inputs for `points` - 2 squared outputs of a
// 3x3 filter. Tiles are numbered row by row, from the output's row `rows.begin`.
struct WinogradBlock {
  // Inputs are staged as [chunk of channels][point][tile][kChunk].
  static constexpr int64_t kChunk = 32;

  int64_t points = 0;  // 4 or 6
  Range tiles;
  Range rows;         // of the output, which the Sink has as one run of pixels
  int64_t width = 0;  // of the output
  int64_t channels = 0;
  float* staged = nullptr;
  float* sums = nullptr;  // [point][tile][panel_width]

  int64_t side() const { return points - 2; }
  int64_t tiles_across() const { return ceil_div(width, side()); }
  // An odd number of lines keeps the points in different cache sets.
  int64_t staged_stride() const { return tiles.size() * kChunk + 16; }
  int64_t sums_stride(int64_t panel_width) const {
    return round_up(tiles.size() * panel_width, 32) + 16;
  }
  int64_t staged_size() const {
    return ceil_div(channels, kChunk) * points * points * staged_stride();
  }
};

}  // namespace linnet::kernels
