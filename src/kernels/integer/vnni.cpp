#include "kernels/integer/avx512-inl.h"
#include "kernels/integer/targets.h"

#if defined(__x86_64__)

namespace linnet::kernels::integer {
namespace {

struct Local;

// AVX-512 with dot products of unsigned and signed bytes, and of words. With the
// intrinsics, g++ moves the sums from register to register.
struct Vnni : Avx512<Local> {
  struct ByteDot : PlainDot<Base, DotOf<Operands::kBytes>> {
    LINNET_INLINE static Ints add(Ints sums, Bytes x, Bytes w) {
      asm("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(x), "v"(w));
      return sums;
    }
  };

  struct WordDot : PlainDot<Base, DotOf<Operands::kWords>> {
    LINNET_INLINE static Ints add(Ints sums, Bytes x, Bytes w) {
      asm("vpdpwssd %2, %1, %0" : "+v"(sums) : "v"(x), "v"(w));
      return sums;
    }
  };
};

}  // namespace

Routines vnni_routines() { return routines_of<Vnni>("vnni"); }

}  // namespace linnet::kernels::integer

#endif
