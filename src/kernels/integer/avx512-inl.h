// What the targets with vectors of 64 bytes share.
#pragma once

#if defined(__x86_64__)

// g++ 12 takes the undefined vectors in its own header for a fault.
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include <immintrin.h>

#include "kernels/integer/routines-inl.h"

namespace linnet::kernels::integer {

template <typename Tag>
struct Avx512 : Vectors<64, Tag> {
  using Base = Vectors<64, Tag>;
  using Bytes = VectorOf<uint8_t, 64>::Type;
  using Words = VectorOf<int16_t, 64>::Type;
  using Ints = VectorOf<int32_t, 64>::Type;
  using Floats = VectorOf<float, 64>::Type;
  static constexpr int kTileRows = 6;
  static constexpr int kNarrowTileRows = 8;
  static constexpr int kTileVectors = 4;

  template <typename T>
  LINNET_INLINE static __m512i raw(T vector) {
    return Base::template as<__m512i>(vector);
  }
  LINNET_INLINE static Bytes bytes(__m512i vector) { return Base::template as<Bytes>(vector); }
  LINNET_INLINE static Ints ints(__m512i vector) { return Base::template as<Ints>(vector); }

  LINNET_INLINE static Floats fma(Floats a, Floats b, Floats c) { return _mm512_fmadd_ps(a, b, c); }
  LINNET_INLINE static Floats min(Floats a, Floats b) { return _mm512_min_ps(a, b); }
  LINNET_INLINE static Ints round(Floats numbers) { return ints(_mm512_cvtps_epi32(numbers)); }

  LINNET_INLINE static Bytes zip8(Bytes a, Bytes b, bool high) {
    return bytes(high ? _mm512_unpackhi_epi8(raw(a), raw(b))
                      : _mm512_unpacklo_epi8(raw(a), raw(b)));
  }

  LINNET_INLINE static Bytes zip16(Bytes a, Bytes b, bool high) {
    return bytes(high ? _mm512_unpackhi_epi16(raw(a), raw(b))
                      : _mm512_unpacklo_epi16(raw(a), raw(b)));
  }

  LINNET_INLINE static Bytes narrow(Ints a, Ints b, Ints c, Ints d, Words zero) {
    return bytes(
        _mm512_packus_epi16(_mm512_adds_epi16(_mm512_packs_epi32(raw(a), raw(b)), raw(zero)),
                            _mm512_adds_epi16(_mm512_packs_epi32(raw(c), raw(d)), raw(zero))));
  }

  LINNET_INLINE static Bytes in_order(Bytes codes) {
    const __m512i sources = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return bytes(_mm512_permutexvar_epi32(sources, raw(codes)));
  }

  LINNET_INLINE static __mmask64 first_bytes(int64_t count) { return ~uint64_t{0} >> (64 - count); }

  LINNET_INLINE static Bytes load_part(const uint8_t* from, int64_t count) {
    if (count == 64) return Base::template load<Bytes>(from);
    return bytes(_mm512_maskz_loadu_epi8(first_bytes(count), from));
  }

  LINNET_INLINE static void store_part(uint8_t* to, Bytes codes, int64_t count) {
    _mm512_mask_storeu_epi8(to, first_bytes(count), raw(codes));
  }

  // Not all of these processors permute bytes, so a code picks a pair of entries, and then one.
  struct Table {
    explicit Table(const uint8_t* entries) { std::memcpy(quarters, entries, sizeof quarters); }

    // For the code in the low byte of each word. The high byte of the result is not cleared.
    LINNET_INLINE __m512i look_up_low(__m512i codes) const {
      const __m512i index = _mm512_srli_epi16(codes, 1);
      const __m512i pairs = _mm512_mask_blend_epi16(
          _mm512_test_epi16_mask(codes, _mm512_set1_epi16(128)),
          _mm512_permutex2var_epi16(raw(quarters[0]), index, raw(quarters[1])),
          _mm512_permutex2var_epi16(raw(quarters[2]), index, raw(quarters[3])));
      return _mm512_mask_srli_epi16(pairs, _mm512_test_epi16_mask(codes, _mm512_set1_epi16(1)),
                                    pairs, 8);
    }

    LINNET_INLINE Bytes look_up(Bytes codes) const {
      constexpr __mmask64 kOdd = 0xAAAA'AAAA'AAAA'AAAA;
      const __m512i odd = _mm512_slli_epi16(look_up_low(_mm512_srli_epi16(raw(codes), 8)), 8);
      return bytes(_mm512_mask_blend_epi8(kOdd, look_up_low(raw(codes)), odd));
    }

    Bytes quarters[4];
  };

  // For weights whose pairs cannot saturate.
  struct PairDot : PlainDot<Base, DotOf<Operands::kBytes>> {
    LINNET_INLINE static Ints add(Ints sums, Bytes x, Bytes w) {
      Ints pairs;
      asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
          : "+v"(sums), "=&v"(pairs)
          : "v"(x), "v"(w), "v"(Words{} + 1));
      return sums;
    }
  };

  struct WordDot : PlainDot<Base, DotOf<Operands::kWords>> {
    LINNET_INLINE static Ints add(Ints sums, Bytes x, Bytes w) {
      Ints pairs;
      asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+v"(sums), "=&v"(pairs) : "v"(x), "v"(w));
      return sums;
    }
  };
};

}  // namespace linnet::kernels::integer

#endif
