#include "kernels/compact/avx-inl.h"
#include "kernels/compact/targets.h"

#if defined(__x86_64__)

namespace linnet::kernels::compact {
namespace {

struct Local;

// Its product of bytes is unsigned times signed, and adds pairs in 16 bits. A whole group of
// nibbles fits those. Bytes would saturate, so their signs move over to the input.
struct Avx2 : Avx<Local> {
  static constexpr TileSize kByteTile = {.rows = 3, .vectors = 2};
  static constexpr TileSize kNibbleTile = {.rows = 4, .vectors = 2};

  struct Codes {
    __m256i magnitudes;
    __m256i signs;
  };

  static Codes bytes(const uint8_t* at) {
    const __m256i codes = _mm256_xor_si256(load(at), _mm256_set1_epi8(-128));
    return {_mm256_abs_epi8(codes), codes};
  }

  static Codes nibbles(const uint8_t* at, bool high) {
    return {load_nibbles(at, high), _mm256_setzero_si256()};
  }

  static __m256i add_pairs(__m256i shorts) {
    return _mm256_madd_epi16(shorts, _mm256_set1_epi16(1));
  }

  template <Format>
  static Sums start(int32_t /*offset*/) {
    return _mm256_setzero_si256();
  }

  template <Format kFormat>
  static Sums add(Sums sums, const Codes& codes, Four input) {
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
  static Floats total(Sums sums, int32_t offset) {
    if (kFormat == Format::kInt8) return _mm256_cvtepi32_ps(sums);
    return _mm256_cvtepi32_ps(_mm256_add_epi32(add_pairs(sums), _mm256_set1_epi32(offset)));
  }
};

}  // namespace

Routines avx2_routines() { return routines_of<Avx2>("avx2"); }

}  // namespace linnet::kernels::compact

#endif
