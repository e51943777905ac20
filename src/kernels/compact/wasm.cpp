#if defined(__wasm_simd128__)

#include <wasm_simd128.h>

#include "kernels/compact/products-inl.h"
#include "kernels/compact/targets.h"

namespace linnet::kernels::compact {
namespace {

// Its one exact dot product is of pairs of words, so the even and the odd steps of depth go apart.
// The tiles are for a host with 16 registers.
struct Wasm {
  using Floats = __f32x4;
  using Sums = v128_t;
  struct Codes {
    v128_t even;
    v128_t odd;
  };
  using Four = Codes;
  static constexpr int kLanes = 4;
  static constexpr TileSize kHalfTile = {.rows = 2, .vectors = 4};
  static constexpr TileSize kByteTile = {.rows = 2, .vectors = 4};
  static constexpr TileSize kNibbleTile = kByteTile;

  static Floats splat(float value) { return Floats(wasm_f32x4_splat(value)); }

  static Floats fma(Floats a, Floats b, Floats sum) {
#if defined(__wasm_relaxed_simd__)
    return __builtin_wasm_relaxed_madd_f32x4(a, b, sum);
#else
    return a * b + sum;
#endif
  }

  // No step makes a denormal float, which WebAssembly cannot flush and some processors are slow at.
  static Floats from_f16(const uint8_t* at) {
    const v128_t halves = wasm_i32x4_shl(wasm_u32x4_load16x4(at), 16);
    const v128_t sign = wasm_v128_and(halves, wasm_u32x4_const_splat(0x80000000));
    const v128_t size = wasm_u32x4_shr(wasm_v128_xor(halves, sign), 3);
    const v128_t normal = wasm_i32x4_add(size, wasm_i32x4_const_splat(112 << 23));
    // This is the value of a denormal half, and more than that of any other.
    const v128_t tiny = wasm_f32x4_sub(wasm_i32x4_add(size, wasm_i32x4_const_splat(113 << 23)),
                                       wasm_f32x4_const_splat(0x1p-14F));
    const v128_t is_special = wasm_i32x4_gt(size, wasm_i32x4_const_splat((31 << 23) - 1));
    const v128_t top = wasm_v128_and(is_special, wasm_i32x4_const_splat(255 << 23));
    return Floats(wasm_v128_or(wasm_i32x4_min(normal, tiny), wasm_v128_or(sign, top)));
  }

  static Floats from_bf16(const uint8_t* at) {
    return Floats(wasm_i32x4_shl(wasm_u32x4_load16x4(at), 16));
  }

  static Four splat_codes(int32_t four) {
    const v128_t all = wasm_i32x4_splat(four);
    return {wasm_i16x8_shr(wasm_i16x8_shl(all, 8), 8), wasm_i16x8_shr(all, 8)};
  }

  static Codes bytes(const uint8_t* at) {
    const v128_t codes = wasm_v128_load(at);
    return {wasm_v128_and(codes, wasm_i16x8_const_splat(255)), wasm_u16x8_shr(codes, 8)};
  }

  static Codes nibbles(const uint8_t* at, bool high) {
    const v128_t pairs = wasm_v128_load(at);
    const v128_t mask = wasm_i16x8_const_splat(15);
    if (high) return {wasm_v128_and(wasm_u16x8_shr(pairs, 4), mask), wasm_u16x8_shr(pairs, 12)};
    return {wasm_v128_and(pairs, mask), wasm_v128_and(wasm_u16x8_shr(pairs, 8), mask)};
  }

  template <Format>
  static Sums start(int32_t offset) {
    return wasm_i32x4_splat(offset);
  }

  template <Format>
  static Sums add(Sums sums, const Codes& codes, const Four& input) {
    return wasm_i32x4_add(sums, wasm_i32x4_add(wasm_i32x4_dot_i16x8(codes.even, input.even),
                                               wasm_i32x4_dot_i16x8(codes.odd, input.odd)));
  }

  template <Format>
  static Floats total(Sums sums, int32_t /*offset*/) {
    return Floats(wasm_f32x4_convert_i32x4(sums));
  }
};

}  // namespace

Routines wasm_routines() { return routines_of<Wasm>("wasm"); }

}  // namespace linnet::kernels::compact

#endif
