#include "kernels/compact/avx-inl.h"
#include "kernels/compact/targets.h"

#if defined(__x86_64__)

namespace linnet::kernels::compact {
namespace {

struct Local;

// AVX2 with dot products of unsigned and signed bytes, as in Intel's laptops since 2021.
struct AvxVnni : Avx<Local> {
  using Codes = __v4di;
  static constexpr TileSize kByteTile = {.rows = 6, .vectors = 2};
  static constexpr TileSize kNibbleTile = kByteTile;

  static Codes bytes(const uint8_t* at) { return load(at); }
  static Codes nibbles(const uint8_t* at, bool high) { return load_nibbles(at, high); }

  template <Format>
  static Sums start(int32_t offset) {
    return _mm256_set1_epi32(offset);
  }

  template <Format>
  static Sums add(Sums sums, Codes codes, Four input) {
    // With the intrinsic, g++ moves the sums from register to register.
    asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(codes), "x"(input));
    return sums;
  }

  template <Format>
  static Floats total(Sums sums, int32_t /*offset*/) {
    return _mm256_cvtepi32_ps(sums);
  }
};

}  // namespace

Routines avx_vnni_routines() { return routines_of<AvxVnni>("avx-vnni"); }

}  // namespace linnet::kernels::compact

#endif
