// What the targets for x86 share. They are templates on a Tag that is local to the file, which
// so keeps its own copy.
#pragma once

#if defined(__x86_64__)

#include <immintrin.h>

#include "kernels/compact/products-inl.h"

namespace linnet::kernels::compact {

template <typename Tag>
struct AvxInput {
  // As Coding's, whose sums across lanes the compiler makes several times slower.
  static void encode_input(const float* values, int32_t zero, InputGroup& group) {
    __m256i largest = _mm256_setzero_si256();
    for (int64_t i = 0; i < kGroup; i += 8) {
      const __m256i bits = _mm256_castps_si256(_mm256_loadu_ps(values + i));
      largest = _mm256_max_epi32(largest, _mm256_and_si256(bits, _mm256_set1_epi32(0x7fffffff)));
    }
    const int32_t top = fold(largest, [](__m128i a, __m128i b) { return _mm_max_epi32(a, b); });
    const float scale = std::bit_cast<float>(top) / 127;
    const __m256 inverse = _mm256_set1_ps(scale >= 0x1p-126F ? 1 / scale : 0);
    const auto codes = [&](int64_t first) {
      return _mm256_cvtps_epi32(_mm256_loadu_ps(values + first) * inverse);
    };
    const __m256i low = _mm256_packs_epi32(codes(0), codes(8));
    const __m256i high = _mm256_packs_epi32(codes(16), codes(24));
    const __m256i order = _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7);
    _mm256_storeu_si256(reinterpret_cast<__m256i*>(group.codes),
                        _mm256_permutevar8x32_epi32(_mm256_packs_epi16(low, high), order));
    const __m256i offsets = _mm256_madd_epi16(_mm256_add_epi16(low, high),
                                              _mm256_set1_epi16(static_cast<int16_t>(-zero)));
    group.scale = scale;
    group.offset = fold(offsets, [](__m128i a, __m128i b) { return _mm_add_epi32(a, b); });
  }

  template <typename Combine>
  static int32_t fold(__m256i lanes, const Combine& combine) {
    __m128i four = combine(_mm256_castsi256_si128(lanes), _mm256_extracti128_si256(lanes, 1));
    four = combine(four, _mm_unpackhi_epi64(four, four));
    return _mm_cvtsi128_si32(combine(four, _mm_shuffle_epi32(four, 1)));
  }
};

// All but the products of bytes, for vectors of 256 bits.
template <typename Tag>
struct Avx : AvxInput<Tag> {
  using Floats = __v8sf;
  using Sums = __v4di;
  using Four = __v4di;
  static constexpr int kLanes = 8;
  static constexpr TileSize kHalfTile = {.rows = 6, .vectors = 2};

  static __m128i load_half(const uint8_t* at) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
  }
  static __m256i load(const uint8_t* at) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at));
  }
  static __m256i load_nibbles(const uint8_t* at, bool high) {
    return _mm256_and_si256(high ? _mm256_srli_epi16(load(at), 4) : load(at), _mm256_set1_epi8(15));
  }

  static Four splat_codes(int32_t four) { return _mm256_set1_epi32(four); }
  static Floats splat(float value) { return _mm256_set1_ps(value); }
  static Floats fma(Floats a, Floats b, Floats sum) { return _mm256_fmadd_ps(a, b, sum); }
  static Floats from_f16(const uint8_t* at) { return _mm256_cvtph_ps(load_half(at)); }
  static Floats from_bf16(const uint8_t* at) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(load_half(at)), 16));
  }
};

}  // namespace linnet::kernels::compact

#endif
