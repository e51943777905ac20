// What NEON's targets share: all but the dot product itself.
#pragma once

#if defined(__ARM_NEON)

#include <arm_neon.h>

#include "kernels/compact/products-inl.h"

namespace linnet::kernels::compact {

template <typename Dot>
struct Neon {
  using Floats = float32x4_t;
  using Sums = int32x4_t;
  using Codes = int8x16_t;
  using Four = int8x16_t;
  static constexpr int kLanes = 4;
  static constexpr bool kHas32Registers = sizeof(void*) == 8;
  static constexpr TileSize kHalfTile = {.rows = kHas32Registers ? 6 : 2, .vectors = 4};
  static constexpr TileSize kByteTile = {.rows = kHas32Registers ? 4 : 1, .vectors = 4};
  static constexpr TileSize kNibbleTile = kByteTile;

  static Four splat_codes(int32_t four) { return vreinterpretq_s8_s32(vdupq_n_s32(four)); }
  static Floats splat(float value) { return vdupq_n_f32(value); }
  static Floats fma(Floats a, Floats b, Floats sum) { return vfmaq_f32(sum, a, b); }
  static Floats from_f16(const uint8_t* at) {
    return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(at)));
  }
  static Floats from_bf16(const uint8_t* at) {
    return vreinterpretq_f32_u32(vshll_n_u16(vreinterpret_u16_u8(vld1_u8(at)), 16));
  }

  static Codes bytes(const uint8_t* at) {
    return vreinterpretq_s8_u8(veorq_u8(vld1q_u8(at), vdupq_n_u8(128)));
  }
  static Codes nibbles(const uint8_t* at, bool high) {
    const uint8x16_t pairs = vld1q_u8(at);
    const uint8x16_t codes = high ? vshrq_n_u8(pairs, 4) : vandq_u8(pairs, vdupq_n_u8(15));
    return vsubq_s8(vreinterpretq_s8_u8(codes), vdupq_n_s8(8));
  }

  template <Format>
  static Sums start(int32_t /*offset*/) {
    return vdupq_n_s32(0);
  }

  template <Format>
  static Sums add(Sums sums, Codes codes, Four input) {
    return Dot::add(sums, codes, input);
  }

  template <Format>
  static Floats total(Sums sums, int32_t /*offset*/) {
    return vcvtq_f32_s32(sums);
  }
};

}  // namespace linnet::kernels::compact

#endif
