#include "kernels/compact/neon-inl.h"
#include "kernels/compact/targets.h"

#if defined(__ARM_NEON)

namespace linnet::kernels::compact {
namespace {

// Two products of codes fit 16 bits.
struct WideningDot {
  static int32x4_t add(int32x4_t sums, int8x16_t a, int8x16_t b) {
    const int16x8_t low = vmull_s8(vget_low_s8(a), vget_low_s8(b));
#if defined(__aarch64__)
    return vpadalq_s16(sums, vpaddq_s16(low, vmull_high_s8(a, b)));
#else
    const int16x8_t high = vmull_s8(vget_high_s8(a), vget_high_s8(b));
    return vpadalq_s16(sums, vcombine_s16(vpadd_s16(vget_low_s16(low), vget_high_s16(low)),
                                          vpadd_s16(vget_low_s16(high), vget_high_s16(high))));
#endif
  }
};

}  // namespace

Routines neon_routines() { return routines_of<Neon<WideningDot>>("neon"); }

}  // namespace linnet::kernels::compact

#endif
