#if defined(__x86_64__)

#include <immintrin.h>

#include "kernels/compact/products-inl.h"
#include "kernels/compact/targets.h"

namespace linnet::kernels::compact {
namespace {

// Its product of bytes is unsigned times signed, and adds pairs in 16 bits. A whole group of
// nibbles fits those. Bytes would saturate, so their signs move over to the input.
struct Avx2 {
  using Floats = __v8sf;
  using Sums = __v4di;
  static constexpr int kLanes = 8;
  static constexpr int kHalfRows = 6;
  static constexpr int kCodeRows = 4;

  struct Codes {
    __m256i magnitudes;
    __m256i signs;
  };

  static __m128i load_half(const uint8_t* at) {
    return _mm_loadu_si128(reinterpret_cast<const __m128i*>(at));
  }
  static __m256i load(const uint8_t* at) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at));
  }

  static Floats splat(float value) { return _mm256_set1_ps(value); }
  static Floats fma(Floats a, Floats b, Floats sum) { return _mm256_fmadd_ps(a, b, sum); }
  static Floats from_f16(const uint8_t* at) { return _mm256_cvtph_ps(load_half(at)); }
  static Floats from_bf16(const uint8_t* at) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(load_half(at)), 16));
  }

  static Codes bytes(const uint8_t* at) {
    const __m256i codes = _mm256_xor_si256(load(at), _mm256_set1_epi8(-128));
    return {_mm256_abs_epi8(codes), codes};
  }

  static Codes nibbles(const uint8_t* at, bool high) {
    const __m256i pairs = high ? _mm256_srli_epi16(load(at), 4) : load(at);
    return {_mm256_and_si256(pairs, _mm256_set1_epi8(15)), _mm256_setzero_si256()};
  }

  static __m256i add_pairs(__m256i shorts) {
    return _mm256_madd_epi16(shorts, _mm256_set1_epi16(1));
  }

  template <Format kFormat>
  static Sums add(Sums sums, const Codes& codes, int32_t four) {
    const __m256i input = _mm256_set1_epi32(four);
    if constexpr (kFormat == Format::kInt4) {
      sums = _mm256_add_epi16(sums, _mm256_maddubs_epi16(codes.magnitudes, input));
    } else {
      const __m256i pairs =
          _mm256_maddubs_epi16(codes.magnitudes, _mm256_sign_epi8(input, codes.signs));
      sums = _mm256_add_epi32(sums, add_pairs(pairs));
    }
    // Otherwise g++ regroups the additions, and then spills every product.
    asm("" : "+x"(sums));
    return sums;
  }

  template <Format kFormat>
  static Floats total(Sums sums, int32_t input_sum) {
    if (kFormat == Format::kInt8) return _mm256_cvtepi32_ps(sums);
    const __m256i offset = _mm256_slli_epi32(_mm256_set1_epi32(input_sum), 3);
    return _mm256_cvtepi32_ps(_mm256_sub_epi32(add_pairs(sums), offset));
  }
};

}  // namespace

Routines avx2_routines() { return routines_of<Avx2>("avx2"); }

}  // namespace linnet::kernels::compact

#endif
