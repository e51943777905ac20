// base/noise.h's generator, a vector at a time.
#include <numbers>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/noise.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include <hwy/contrib/math/math-inl.h>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

using Words = hn::RebindToUnsigned<Floats>;
using WordVec = hn::Vec<Words>;
constexpr Words kWords;

HWY_INLINE WordVec rotate_left(WordVec x, int bits) {
  return hn::Or(hn::ShiftLeftSame(x, bits), hn::ShiftRightSame(x, 32 - bits));
}

// The top 24 bits, which a float holds exactly.
HWY_INLINE Vec top_bits(WordVec x) {
  return hn::ConvertTo(kFloats, hn::BitCast(hn::RebindToSigned<Floats>(), hn::ShiftRight<8>(x)));
}

// `first` is a multiple of kLanes, so all lanes share the position's high word.
HWY_INLINE Vec normals(NoiseKey key, uint64_t first) {
  const std::array<uint32_t, 3> keys = {key.low, key.high, key.low ^ key.high ^ kThreefryParity};
  WordVec a = hn::Add(hn::Iota(kWords, 0), hn::Set(kWords, static_cast<uint32_t>(first) + keys[0]));
  WordVec b = hn::Set(kWords, static_cast<uint32_t>(first >> 32) + keys[1]);
  LINNET_UNROLL
  for (int round = 0; round < kThreefryRounds; ++round) {
    a = hn::Add(a, b);
    b = hn::Xor(rotate_left(b, kThreefryRotations[round % 8]), a);
    if (round % 4 == 3) {
      const uint32_t injection = round / 4 + 1;
      a = hn::Add(a, hn::Set(kWords, keys[injection % 3]));
      b = hn::Add(b, hn::Set(kWords, keys[(injection + 1) % 3] + injection));
    }
  }
  const Vec uniform = hn::MulAdd(top_bits(a), splat(0x1p-24F), splat(0x1p-24F));
  const Vec radius = hn::Sqrt(hn::Mul(splat(-2), hn::Log(kFloats, uniform)));
  const Vec angle = hn::Mul(top_bits(b), splat(std::numbers::pi_v<float> * 0x1p-23F));
  return hn::Mul(radius, hn::Cos(kFloats, angle));
}

void normal_noise(NoiseKey key, Range positions, float mean, float scale, float* target) {
  for (int64_t first = positions.begin / kLanes * kLanes; first < positions.end; first += kLanes) {
    std::array<float, kLanes> lanes;
    store(hn::MulAdd(normals(key, first), splat(scale), splat(mean)), lanes.data());
    const Range wanted = positions.intersect({first, first + kLanes});
    std::copy_n(lanes.begin() + (wanted.begin - first), wanted.size(),
                target + (wanted.begin - positions.begin));
  }
}

}  // namespace

void add_noise(KernelTable& table) { table.normal_noise = normal_noise; }

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
