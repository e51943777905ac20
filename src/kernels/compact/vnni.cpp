#if defined(__x86_64__)

// g++ 12 takes the undefined vectors in its own header for a fault.
#pragma GCC diagnostic ignored "-Wuninitialized"
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"
#endif

#include "kernels/compact/avx-inl.h"
#include "kernels/compact/targets.h"

namespace linnet::kernels::compact {
namespace {

struct Local;

// AVX-512 with dot products of unsigned and signed bytes.
struct Vnni : AvxInput<Local> {
  using Floats = __v16sf;
  using Sums = __v8di;
  using Codes = __v8di;
  using Four = __v8di;
  static constexpr int kLanes = 16;
  static constexpr TileSize kHalfTile = {.rows = 12, .vectors = 2};
  static constexpr TileSize kByteTile = {.rows = 6, .vectors = 2};
  static constexpr TileSize kNibbleTile = kByteTile;

  static __m256i load_half(const uint8_t* at) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(at));
  }

  static Four splat_codes(int32_t four) { return _mm512_set1_epi32(four); }
  static Floats splat(float value) { return _mm512_set1_ps(value); }
  static Floats fma(Floats a, Floats b, Floats sum) { return _mm512_fmadd_ps(a, b, sum); }
  static Floats from_f16(const uint8_t* at) { return _mm512_cvtph_ps(load_half(at)); }
  static Floats from_bf16(const uint8_t* at) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(load_half(at)), 16));
  }

  static Codes bytes(const uint8_t* at) { return _mm512_loadu_si512(at); }
  static Codes nibbles(const uint8_t* at, bool high) {
    return _mm512_and_si512(high ? _mm512_srli_epi16(bytes(at), 4) : bytes(at),
                            _mm512_set1_epi8(15));
  }

  template <Format>
  static Sums start(int32_t offset) {
    return _mm512_set1_epi32(offset);
  }

  template <Format>
  static Sums add(Sums sums, Codes codes, Four input) {
    // With the intrinsic, g++ moves the sums from register to register.
    asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(codes), "v"(input));
    return sums;
  }

  template <Format>
  static Floats total(Sums sums, int32_t /*offset*/) {
    return _mm512_cvtepi32_ps(sums);
  }
};

}  // namespace

Routines vnni_routines() { return routines_of<Vnni>("vnni"); }

}  // namespace linnet::kernels::compact

#endif
