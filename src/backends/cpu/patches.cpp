#include "backends/cpu/patches.h"

#include <algorithm>

namespace linnet::cpu {
namespace {

// Along one axis, a copy has one run of positions for all the taps, or one for each if that is
// less, as it is when they are far apart.
struct Runs {
  Runs(const kernels::WindowAxis& axis, Range outputs)
      : first(axis.first(outputs.begin)),
        length(axis.reads(outputs).size()),
        tap_step(axis.dilation),
        dilation(axis.dilation) {
    const int64_t one_tap = (outputs.size() - 1) * axis.stride + 1;
    if (one_tap * axis.taps >= length) return;
    count = axis.taps;
    length = tap_step = one_tap;
  }

  Range run(int64_t index) const {
    return {first + index * dilation, first + index * dilation + length};
  }
  int64_t size() const { return count * length; }

  int64_t first;
  int64_t length;
  int64_t tap_step;  // in the copy
  int64_t dilation;
  int64_t count = 1;
};

// Gives the end of the copy.
float* copy_pixels(const kernels::KernelTable& table, const kernels::Image& image, int64_t y,
                   Range pixels, float* copy) {
  const Range present = image.rows.contains(y) ? pixels.intersect({0, image.width}) : Range();
  if (present.empty()) return std::fill_n(copy, pixels.size() * image.channels, 0.0F);
  copy = std::fill_n(copy, (present.begin - pixels.begin) * image.channels, 0.0F);
  const float* first = image.pixel(y, present.begin);
  const int64_t count = present.size() * image.channels;
  if (image.pixel_stride == image.channels) {
    std::copy_n(first, count, copy);
  } else {
    table.copy_matrix(first, image.pixel_stride, 1, present.size(), image.channels, copy,
                      image.channels);
  }
  return std::fill_n(copy + count, (pixels.end - present.end) * image.channels, 0.0F);
}

}  // namespace

int64_t Patches::size(int64_t rows, int64_t pixels) const {
  return Runs(window_.y, {0, rows}).size() * Runs(window_.x, {0, pixels}).size() * channels_;
}

// Each block reads all the weights, so even deep windows get a fair number of pixels.
int64_t Patches::room() const {
  constexpr int64_t kUsualRoom = 256 << 10;
  constexpr int64_t kFewestPixels = 48;
  constexpr int64_t kAmpleRoom = 4 << 20;
  const int64_t wanted = std::clamp(size(1, kFewestPixels), kUsualRoom, kAmpleRoom);
  return round_up(std::max(wanted, size(1, 1)), kernels::kBlock);
}

Patch Patches::locate(const kernels::KernelTable& table, const kernels::Image& image,
                      const Block& block, float* copy) const {
  const auto& [y, x] = window_;
  const Range rows = y.reads(block.rows);
  const Range pixels = x.reads(block.pixels);
  if (rows.intersect(image.rows) == rows && pixels.intersect({0, image.width}) == pixels) {
    const int64_t row = image.width * image.pixel_stride;
    return {image.pixel(rows.begin, pixels.begin),
            {y.stride * row, x.stride * image.pixel_stride},
            {y.dilation * row, x.dilation * image.pixel_stride}};
  }
  const Runs down(y, block.rows);
  const Runs across(x, block.pixels);
  float* next = copy;
  for (int64_t i = 0; i < down.size(); ++i) {
    const int64_t row = down.run(i / down.length).begin + i % down.length;
    for (int64_t run = 0; run < across.count; ++run)
      next = copy_pixels(table, image, row, across.run(run), next);
  }
  const int64_t row = across.size() * channels_;
  return {copy,
          {y.stride * row, x.stride * channels_},
          {down.tap_step * row, across.tap_step * channels_}};
}

}  // namespace linnet::cpu
