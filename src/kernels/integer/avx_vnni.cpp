#include "kernels/integer/avx2-inl.h"
#include "kernels/integer/targets.h"

#if defined(__x86_64__)

namespace linnet::kernels::integer {
namespace {

struct Local;

// AVX2 with dot products of unsigned and signed bytes, and of words. With the
// intrinsics, g++ moves the sums from register to register.
struct AvxVnni : Avx2<Local> {
  struct ByteDot : PlainDot<Base, DotOf<Operands::kBytes>> {
    LINNET_INLINE static Ints add(Ints sums, Bytes x, Bytes w) {
      asm("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(x), "x"(w));
      return sums;
    }
  };

  struct WordDot : PlainDot<Base, DotOf<Operands::kWords>> {
    LINNET_INLINE static Ints add(Ints sums, Bytes x, Bytes w) {
      asm("%{vex%} vpdpwssd %2, %1, %0" : "+x"(sums) : "x"(x), "x"(w));
      return sums;
    }
  };
};

}  // namespace

Routines avx_vnni_routines() { return routines_of<AvxVnni>("avx-vnni"); }

}  // namespace linnet::kernels::integer

#endif
