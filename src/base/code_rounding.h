#pragma once

#include <cmath>
#include <cstdint>

namespace linnet {

// How a layer on 8-bit codes ends: it clamps a number, rounds it to the nearest whole one (ties to
// even), and adds the code of zero. For codes, the limits keep that within a byte.
struct CodeRounding {
  float low = 0;
  float high = 255;
  int32_t zero = 0;

  // NaN becomes the lower limit.
  float clamped(float number) const { return number > low ? (number < high ? number : high) : low; }

  uint8_t code_of(float number) const {
    return static_cast<uint8_t>(static_cast<int32_t>(std::nearbyint(clamped(number))) + zero);
  }
};

// A sum or a product of two codes, before it is rounded.
struct CodeArithmetic {
  bool multiplies = false;
  float first = 1;   // the scale of a sum's first code, or the zero of a product's
  float second = 1;  // likewise
  float scale = 1;   // of a product
  float offset = 0;
  CodeRounding rounding;

  uint8_t code_of(float a, float b) const {
    return rounding.code_of(multiplies ? std::fma((a - first) * (b - second), scale, offset)
                                       : std::fma(a, first, std::fma(b, second, offset)));
  }
};

}  // namespace linnet
