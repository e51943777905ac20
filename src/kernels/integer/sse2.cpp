#if defined(__x86_64__)

#include <emmintrin.h>

#include "kernels/integer/portable-inl.h"
#include "kernels/integer/targets.h"

namespace linnet::kernels::integer {
namespace {

struct Local;

struct Sse2 : Portable<Local> {
  LINNET_INLINE static Ints round(Floats numbers) { return as<Ints>(_mm_cvtps_epi32(numbers)); }

  LINNET_INLINE static Bytes narrow(Ints a, Ints b, Ints c, Ints d, Words zero) {
    const __m128i low = _mm_packs_epi32(as<__m128i>(a), as<__m128i>(b));
    const __m128i high = _mm_packs_epi32(as<__m128i>(c), as<__m128i>(d));
    return as<Bytes>(_mm_packus_epi16(_mm_adds_epi16(low, as<__m128i>(zero)),
                                      _mm_adds_epi16(high, as<__m128i>(zero))));
  }

  struct WordDot : PlainDot<Base, DotOf<Operands::kWords>> {
    LINNET_INLINE static Ints add(Ints sums, Bytes x, Bytes w) {
      const __m128i pairs = _mm_madd_epi16(as<__m128i>(x), as<__m128i>(w));
      return as<Ints>(_mm_add_epi32(as<__m128i>(sums), pairs));
    }
  };
};

}  // namespace

Routines sse2_routines() { return routines_of<Sse2>("sse2"); }

}  // namespace linnet::kernels::integer

#endif
