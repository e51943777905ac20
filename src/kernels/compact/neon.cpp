#include "kernels/compact/neon-inl.h"
#include "kernels/compact/targets.h"

#if defined(__aarch64__)

namespace linnet::kernels::compact {
namespace {

// Two products of codes fit 16 bits.
struct WideningDot {
  static int32x4_t add(int32x4_t sums, int8x16_t a, int8x16_t b) {
    return vpadalq_s16(sums,
                       vpaddq_s16(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vmull_high_s8(a, b)));
  }
};

}  // namespace

Routines neon_routines() { return routines_of<Neon<WideningDot>>("neon"); }

}  // namespace linnet::kernels::compact

#endif
