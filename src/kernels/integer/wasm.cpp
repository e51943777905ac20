#if defined(__wasm_simd128__)

#include <wasm_simd128.h>

#include "kernels/integer/portable-inl.h"
#include "kernels/integer/targets.h"

namespace linnet::kernels::integer {
namespace {

struct Local;

struct Wasm : Portable<Local> {
  // A relaxed multiply-add may or may not be fused, and these results must be the same everywhere.
  LINNET_INLINE static Floats fma(Floats a, Floats b, Floats c) {
    using Doubles = VectorOf<double, 32>::Type;
    return __builtin_convertvector(
        __builtin_convertvector(a, Doubles) * __builtin_convertvector(b, Doubles) +
            __builtin_convertvector(c, Doubles),
        Floats);
  }

  LINNET_INLINE static Bytes narrow(Ints a, Ints b, Ints c, Ints d, Words zero) {
    const v128_t low = wasm_i16x8_add_sat(wasm_i16x8_narrow_i32x4(a, b), as<v128_t>(zero));
    const v128_t high = wasm_i16x8_add_sat(wasm_i16x8_narrow_i32x4(c, d), as<v128_t>(zero));
    return as<Bytes>(wasm_u8x16_narrow_i16x8(low, high));
  }

  struct WordDot : PlainDot<Base, DotOf<Operands::kWords>> {
    LINNET_INLINE static Ints add(Ints sums, Bytes x, Bytes w) {
      return wasm_i32x4_add(sums, wasm_i32x4_dot_i16x8(as<v128_t>(x), as<v128_t>(w)));
    }
  };
};

}  // namespace

Routines wasm_routines() { return routines_of<Wasm>("wasm"); }

}  // namespace linnet::kernels::integer

#endif
