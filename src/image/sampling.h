// Levels between pixels, without antialiasing or rounding.
#pragma once

#include <algorithm>

#include "image/image.h"

namespace linnet::image {

using Levels = float __attribute__((vector_size(16)));  // red, green, blue and a spare, up to 255

inline Levels levels_of(Pixel pixel) {
  using Wide = uint32_t __attribute__((vector_size(16)));
  using Signed = int32_t __attribute__((vector_size(16)));
  // Masking and scaling need only the baseline's instructions, which cannot widen bytes at once.
  const Wide masked = Wide{pixel, pixel, pixel, pixel} & Wide{0xFF, 0xFF00, 0xFF0000, 0};
  return __builtin_convertvector(reinterpret_cast<Signed>(masked), Levels) *
         Levels{1, 0x1p-8F, 0x1p-16F, 0};
}

// The two pixels around a position on one axis. Beyond the edge, the last one goes on.
struct Neighbours {
  Neighbours(float position, int count) {
    const float index = std::clamp(position - 0.5F, 0.0F, static_cast<float>(count - 1));
    before = static_cast<int>(index);
    after = std::min(before + 1, count - 1);
    share = index - static_cast<float>(before);
  }

  int before;
  int after;
  float share;  // that of `after`
};

inline Levels sample(const Image& image, const Neighbours& x, const Neighbours& y) {
  const auto in_row = [&](int row) {
    const Levels left = levels_of(image.row(row)[x.before]);
    return left + (levels_of(image.row(row)[x.after]) - left) * x.share;
  };
  const Levels upper = in_row(y.before);
  return upper + (in_row(y.after) - upper) * y.share;
}

inline Levels sample(const Image& image, Point point) {
  return sample(image, {point.x, image.size().width}, {point.y, image.size().height});
}

}  // namespace linnet::image
