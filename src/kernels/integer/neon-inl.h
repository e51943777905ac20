// What NEON's targets share.
#pragma once

#if defined(__ARM_NEON)

#include <arm_neon.h>

#include "kernels/integer/portable-inl.h"

namespace linnet::kernels::integer {

template <typename Tag>
struct Neon : Portable<Tag> {
  using Base = Vectors<16, Tag>;
  using Bytes = VectorOf<uint8_t, 16>::Type;
  using Words = VectorOf<int16_t, 16>::Type;
  using Ints = VectorOf<int32_t, 16>::Type;
  using Floats = VectorOf<float, 16>::Type;

  LINNET_INLINE static Floats fma(Floats a, Floats b, Floats c) { return vfmaq_f32(c, a, b); }
  LINNET_INLINE static Floats min(Floats a, Floats b) { return vminq_f32(a, b); }

#if defined(__aarch64__)
  // With 32 registers. 32-bit Arm has half of them, and keeps the portable tile.
  static constexpr int kTileRows = 4;
  static constexpr int kNarrowTileRows = 6;
  static constexpr int kTileVectors = 4;

  LINNET_INLINE static Ints round(Floats numbers) { return vcvtnq_s32_f32(numbers); }

  LINNET_INLINE static Bytes narrow(Ints a, Ints b, Ints c, Ints d, Words zero) {
    const int16x8_t low = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(a), b), zero);
    const int16x8_t high = vqaddq_s16(vqmovn_high_s32(vqmovn_s32(c), d), zero);
    return vqmovun_high_s16(vqmovun_s16(low), high);
  }

  // An index beyond a quarter leaves the result as it is.
  struct Table {
    explicit Table(const uint8_t* entries) {
      for (int64_t i = 0; i < 4; ++i) quarters[i] = vld1q_u8_x4(entries + 64 * i);
    }

    LINNET_INLINE Bytes look_up(Bytes codes) const {
      uint8x16_t result = vqtbl4q_u8(quarters[0], codes);
      LINNET_UNROLL
      for (int i = 1; i < 4; ++i) {
        codes -= 64;
        result = vqtbx4q_u8(result, quarters[i], codes);
      }
      return result;
    }

    uint8x16x4_t quarters[4];
  };
#else
  LINNET_INLINE static Bytes narrow(Ints a, Ints b, Ints c, Ints d, Words zero) {
    const int16x8_t low = vqaddq_s16(vcombine_s16(vqmovn_s32(a), vqmovn_s32(b)), zero);
    const int16x8_t high = vqaddq_s16(vcombine_s16(vqmovn_s32(c), vqmovn_s32(d)), zero);
    return vcombine_u8(vqmovun_s16(low), vqmovun_s16(high));
  }
#endif

  // Loads take the pairs apart, since a widening product has one word for each lane.
  struct WordDot : DotOf<Operands::kWords> {
    struct Operand {
      int16x4_t first;
      int16x4_t second;
    };

    LINNET_INLINE static Operand operand(Bytes bytes) {
      const auto pairs = Base::template as<int32x4_t>(bytes);
      return {vmovn_s32(pairs), vshrn_n_s32(pairs, 16)};
    }
    LINNET_INLINE static Operand load(const uint8_t* at) {
      const int16x4x2_t words = vld2_s16(reinterpret_cast<const int16_t*>(at));
      return {words.val[0], words.val[1]};
    }
    LINNET_INLINE static Operand splat(const uint8_t* at) {
      const int16x4x2_t words = vld2_dup_s16(reinterpret_cast<const int16_t*>(at));
      return {words.val[0], words.val[1]};
    }
    LINNET_INLINE static Ints add(Ints sums, const Operand& x, const Operand& w) {
      return vmlal_s16(vmlal_s16(sums, x.first, w.first), x.second, w.second);
    }
  };
};

}  // namespace linnet::kernels::integer

#endif
