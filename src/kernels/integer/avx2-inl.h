// What the targets with vectors of 32 bytes share.
#pragma once

#if defined(__x86_64__)

#include <immintrin.h>

#include "kernels/integer/routines-inl.h"

namespace linnet::kernels::integer {

// In memory, since a tile has no register left for them.
constexpr VectorOf<int16_t, 32>::Type kOnes = {1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1};

template <typename Tag>
struct Avx2 : Vectors<32, Tag> {
  using Base = Vectors<32, Tag>;
  using Bytes = VectorOf<uint8_t, 32>::Type;
  using Words = VectorOf<int16_t, 32>::Type;
  using Ints = VectorOf<int32_t, 32>::Type;
  using Floats = VectorOf<float, 32>::Type;
  static constexpr int kTileRows = 6;
  static constexpr int kNarrowTileRows = 8;
  static constexpr int kTileVectors = 2;

  template <typename T>
  LINNET_INLINE static __m256i raw(T vector) {
    return Base::template as<__m256i>(vector);
  }
  LINNET_INLINE static Bytes bytes(__m256i vector) { return Base::template as<Bytes>(vector); }
  LINNET_INLINE static Ints ints(__m256i vector) { return Base::template as<Ints>(vector); }

  LINNET_INLINE static Floats fma(Floats a, Floats b, Floats c) { return _mm256_fmadd_ps(a, b, c); }
  LINNET_INLINE static Floats min(Floats a, Floats b) { return _mm256_min_ps(a, b); }
  LINNET_INLINE static Ints round(Floats numbers) { return ints(_mm256_cvtps_epi32(numbers)); }

  LINNET_INLINE static Bytes zip8(Bytes a, Bytes b, bool high) {
    return bytes(high ? _mm256_unpackhi_epi8(raw(a), raw(b))
                      : _mm256_unpacklo_epi8(raw(a), raw(b)));
  }

  LINNET_INLINE static Bytes zip16(Bytes a, Bytes b, bool high) {
    return bytes(high ? _mm256_unpackhi_epi16(raw(a), raw(b))
                      : _mm256_unpacklo_epi16(raw(a), raw(b)));
  }

  LINNET_INLINE static Bytes narrow(Ints a, Ints b, Ints c, Ints d, Words zero) {
    return bytes(
        _mm256_packus_epi16(_mm256_adds_epi16(_mm256_packs_epi32(raw(a), raw(b)), raw(zero)),
                            _mm256_adds_epi16(_mm256_packs_epi32(raw(c), raw(d)), raw(zero))));
  }

  LINNET_INLINE static Bytes in_order(Bytes codes) {
    return bytes(
        _mm256_permutevar8x32_epi32(raw(codes), _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)));
  }

  LINNET_INLINE static void store_part(uint8_t* to, Bytes codes, int64_t count) {
    if (count == 16) [[likely]]
      return Base::store(to, _mm256_castsi256_si128(raw(codes)));
    Base::store_part(to, codes, count);
  }

  // A shuffle reads 16 entries, and gives 0 for a negative index. So each half of the table is held
  // as the differences between its rows, and a code collects those up to its own row.
  struct Table {
    explicit Table(const uint8_t* entries) {
      __m256i previous = {};
      for (int64_t row = 0; row < 16; ++row) {
        const __m256i next =
            _mm256_broadcastsi128_si256(Base::template load<__m128i>(entries + 16 * row));
        differences[row] = bytes(row % 8 == 0 ? next : next ^ previous);
        previous = next;
      }
    }

    LINNET_INLINE Bytes look_up(Bytes codes) const {
      __m256i result = {};
      __m256i index = raw(codes);
      LINNET_UNROLL
      for (int row = 0; row < 16; ++row) {
        if (row == 8) index = raw(codes ^ 128);
        result ^= _mm256_shuffle_epi8(raw(differences[row]), index);
        index = _mm256_subs_epi8(index, _mm256_set1_epi8(16));
      }
      return bytes(result);
    }

    Bytes differences[16];
  };

  // For weights whose pairs cannot saturate.
  struct PairDot : PlainDot<Base, DotOf<Operands::kBytes>> {
    LINNET_INLINE static Ints add(Ints sums, Bytes x, Bytes w) {
      Ints pairs;
      asm("vpmaddubsw %3, %2, %1\n\tvpmaddwd %4, %1, %1\n\tvpaddd %1, %0, %0"
          : "+x"(sums), "=&x"(pairs)
          : "x"(x), "x"(w), "m"(kOnes));
      return sums;
    }
  };

  struct WordDot : PlainDot<Base, DotOf<Operands::kWords>> {
    LINNET_INLINE static Ints add(Ints sums, Bytes x, Bytes w) {
      // With intrinsics, g++ regroups the additions, and then spills every product.
      Ints pairs;
      asm("vpmaddwd %3, %2, %1\n\tvpaddd %1, %0, %0" : "+x"(sums), "=&x"(pairs) : "x"(x), "xm"(w));
      return sums;
    }
  };
};

}  // namespace linnet::kernels::integer

#endif
