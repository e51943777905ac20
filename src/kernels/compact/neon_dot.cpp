#include "kernels/compact/neon-inl.h"
#include "kernels/compact/targets.h"

#if defined(__aarch64__)

namespace linnet::kernels::compact {
namespace {

struct NativeDot {
  static int32x4_t add(int32x4_t sums, int8x16_t a, int8x16_t b) { return vdotq_s32(sums, a, b); }
};

}  // namespace

Routines neon_dot_routines() { return routines_of<Neon<NativeDot>>("neon dot"); }

}  // namespace linnet::kernels::compact

#endif
