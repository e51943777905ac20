#include "kernels/integer/neon-inl.h"
#include "kernels/integer/targets.h"

#if defined(__aarch64__)

namespace linnet::kernels::integer {
namespace {

struct Local;

// Its dot product takes signed bytes on both sides, so staging centres the codes.
struct NeonDot : Neon<Local> {
  struct ByteDot : PlainDot<Base, DotOf<Operands::kBytes, 128>> {
    LINNET_INLINE static Ints add(Ints sums, Bytes x, Bytes w) {
      return as<Ints>(vdotq_s32(as<int32x4_t>(sums), as<int8x16_t>(x), as<int8x16_t>(w)));
    }
  };
};

}  // namespace

Routines neon_dot_routines() { return routines_of<NeonDot>("neon dot"); }

}  // namespace linnet::kernels::integer

#endif
