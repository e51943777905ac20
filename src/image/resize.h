#pragma once

#include "image/picture.h"

namespace linnet::image {

enum class Filter : uint8_t {
  // Pillow's, under its numbers. All but the first widen as a picture shrinks, and so antialias.
  kNearest,
  kLanczos,
  kBilinear,
  kBicubic,
  kBox,
  kHamming,
  // Between the four nearest pixels, as OpenCV, TensorFlow and blueprints resize.
  kHalfPixel,
};

// The part `window` of the picture at the size `scaled`, with the very levels that Pillow gives.
// Only what that part needs is decoded. Not for kHalfPixel, which has image/sampling.h.
Image resize(const Picture& picture, Size scaled, Rect window, Filter filter,
             ThreadPool* pool = nullptr);

}  // namespace linnet::image
