// Highway's operations as `hn`, with better ones where version 1.0 falls short. Included once for
// each instruction set.
#if defined(LINNET_KERNELS_HIGHWAY_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_KERNELS_HIGHWAY_INL_H
#undef LINNET_KERNELS_HIGHWAY_INL_H
#else
#define LINNET_KERNELS_HIGHWAY_INL_H
#endif

#include <hwy/highway.h>

static_assert(HWY_MAJOR >= 1,
              "Linnet needs Highway 1.0 or later, as in Debian 12 and Ubuntu 24.04");

namespace linnet::kernels::HWY_NAMESPACE::hn {

// What is declared here hides its namesakes.
using namespace hwy::HWY_NAMESPACE;  // NOLINT(google-build-using-namespace)

#if defined(__wasm_relaxed_simd__)

using Four = Vec128<float>;

HWY_ATTR HWY_INLINE Four MulAdd(Four a, Four b, Four c) {
  return Four{__builtin_wasm_relaxed_madd_f32x4(a.raw, b.raw, c.raw)};
}

HWY_ATTR HWY_INLINE Four NegMulAdd(Four a, Four b, Four c) {
  return Four{__builtin_wasm_relaxed_nmadd_f32x4(a.raw, b.raw, c.raw)};
}

#elif HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_V7

using Four = Vec128<float>;

HWY_ATTR HWY_INLINE Four MulAdd(Four a, Four b, Four c) {
  return Four(vfmaq_f32(c.raw, a.raw, b.raw));
}
HWY_ATTR HWY_INLINE Four NegMulAdd(Four a, Four b, Four c) {
  return Four(vfmsq_f32(c.raw, a.raw, b.raw));
}

// NEON only estimates these two, and Highway's refinement goes wrong for very large numbers.
HWY_ATTR HWY_INLINE Four Div(Four a, Four b) {
  for (int lane = 0; lane < 4; ++lane) a.raw[lane] /= b.raw[lane];
  return a;
}

HWY_ATTR HWY_INLINE Four Sqrt(Four x) {
  for (int lane = 0; lane < 4; ++lane) x.raw[lane] = __builtin_sqrtf(x.raw[lane]);
  return x;
}

// Highway goes through integers, which have no negative zero.
HWY_ATTR HWY_INLINE Four Ceil(Four x) { return CopySign(hwy::HWY_NAMESPACE::Ceil(x), x); }
HWY_ATTR HWY_INLINE Four Floor(Four x) { return CopySign(hwy::HWY_NAMESPACE::Floor(x), x); }
HWY_ATTR HWY_INLINE Four Round(Four x) { return CopySign(hwy::HWY_NAMESPACE::Round(x), x); }

#endif

}  // namespace linnet::kernels::HWY_NAMESPACE::hn

#endif
