// Pixels in memory, and places among them.
#pragma once

#include <array>
#include <cstdint>
#include <memory>

#include "base/buffer.h"

namespace linnet::image {

inline constexpr int kMaxSide = 65535;
inline constexpr int64_t kMaxPixels = int64_t{1} << 28;

using Colour = std::array<uint8_t, 3>;  // red, green, blue

// In memory: red, green, blue, and a byte that means nothing.
using Pixel = uint32_t;

inline Pixel pixel_of(Colour colour) {
  return Pixel{colour[0]} | Pixel{colour[1]} << 8U | Pixel{colour[2]} << 16U;
}
inline uint8_t level_of(Pixel pixel, unsigned channel) {
  return static_cast<uint8_t>(pixel >> (8 * channel));
}

struct Size {
  int width = 0;
  int height = 0;

  int64_t area() const { return int64_t{width} * height; }
  bool operator==(const Size&) const = default;
};

// Throws if it is empty, or past either limit.
void check_size(int64_t width, int64_t height);

struct Rect {
  int left = 0;
  int top = 0;
  int width = 1;
  int height = 1;

  int right() const { return left + width; }
  int bottom() const { return top + height; }
  Size size() const { return {width, height}; }
};

// The top left pixel reaches from 0 to 1, in these two.
struct Point {
  float x = 0;
  float y = 0;
};

struct Box {
  float left = 0;
  float top = 0;
  float right = 0;
  float bottom = 0;

  float width() const { return right - left; }
  float height() const { return bottom - top; }
  float area() const { return width() * height(); }

  Box joined(const Box& other) const;
  Box clipped(const Box& limits) const;
  float overlap(const Box& other) const;  // the intersection over the union
};

Box whole_box(Size size);

// Copies share the pixels.
class Image {
 public:
  explicit Image(Size size);  // uninitialised

  Size size() const { return size_; }
  int64_t stride() const { return stride_; }  // in pixels; rows are padded to whole cache lines
  Pixel* row(int y) const { return reinterpret_cast<Pixel*>(memory_->data()) + y * stride_; }

  Image copy() const;
  void copy_colours(Colour* target) const;  // row by row, without gaps

 private:
  Size size_;
  int64_t stride_;
  std::shared_ptr<Buffer> memory_;
};

// Takes each pixel's last byte as its opacity, and shows white through it.
void lay_on_white(Pixel* pixels, int count);

}  // namespace linnet::image
