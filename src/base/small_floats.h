// The floats of 16 bits and fewer, to and from their bit patterns.
#pragma once

#include <bit>
#include <cstdint>

#include "base/dtype.h"

namespace linnet {

// What becomes of a value that a narrow float cannot hold.
struct Narrowing {
  enum class Round : uint8_t { kUp, kDown, kNearest };

  // Too large a value becomes the largest. If not, an infinity, or else NaN, if the type has one.
  bool saturate = true;
  Round round = Round::kUp;  // for float8e8m0; the others round to nearest even
};

// For float16, bfloat16 and the narrow floats.
double decode_float(DType dtype, uint32_t bits);
uint32_t encode_float(DType dtype, double value, Narrowing narrowing);

// The next four have no branches, so that loops over them vectorise. They make no denormal floats
// on the way, which kernels flush to zero.

// `a` if `condition` holds, and otherwise `b`.
inline uint32_t select_bits(bool condition, uint32_t a, uint32_t b) {
  const uint32_t mask = 0U - static_cast<uint32_t>(condition);
  return (a & mask) | (b & ~mask);
}

inline float from_bfloat16(uint16_t bits) { return std::bit_cast<float>(uint32_t{bits} << 16); }

inline uint16_t to_bfloat16(float value) {
  const auto bits = std::bit_cast<uint32_t>(value);
  const uint32_t rounded = bits + 0x7fff + ((bits >> 16) & 1);
  const bool is_nan = static_cast<int32_t>(bits & 0x7fffffff) > 0x7f800000;
  return static_cast<uint16_t>(select_bits(is_nan, bits | 0x400000, rounded) >> 16);
}

inline float from_float16(uint16_t bits) {
  constexpr uint32_t kRebias = (127 - 15) << 23;
  const int32_t magnitude = bits & 0x7fff;
  const uint32_t normal =
      (magnitude << 13) + select_bits(magnitude >= 0x7c00, 2 * kRebias, kRebias);
  const auto subnormal = std::bit_cast<uint32_t>(static_cast<float>(magnitude) * 0x1p-24F);
  const uint32_t sign = (bits & 0x8000U) << 16;
  return std::bit_cast<float>(sign | select_bits(magnitude < 0x400, subnormal, normal));
}

inline uint16_t to_float16(float value) {
  constexpr uint32_t kRebias = (127 - 15) << 23;
  const auto bits = std::bit_cast<uint32_t>(value);
  const auto magnitude = static_cast<int32_t>(bits & 0x7fffffff);
  const uint32_t normal = (magnitude - kRebias + 0xfff + ((magnitude >> 13) & 1)) >> 13;
  // The last place of 0.5 is 2^-24, as is a subnormal's, so the addition does the rounding.
  const uint32_t subnormal = std::bit_cast<uint32_t>(std::bit_cast<float>(magnitude) + 0.5F) -
                             std::bit_cast<uint32_t>(0.5F);
  uint32_t result = select_bits(magnitude < std::bit_cast<int32_t>(0x1p-14F), subnormal, normal);
  result = select_bits(magnitude >= std::bit_cast<int32_t>(0x1p16F), 0x7c00, result);
  result = select_bits(magnitude > 0x7f800000, 0x7e00, result);
  return static_cast<uint16_t>(result | ((bits >> 16) & 0x8000));
}

}  // namespace linnet
