#include "kernels/pixels.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pixels.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

using Sums = hn::ScalableTag<int32_t>;
constexpr Sums kSums;
constexpr hn::Rebind<uint8_t, Sums> kLevels;
constexpr int64_t kBandBytes = int64_t{4} * kBandPixels;
constexpr int64_t kSumVectors = std::min<int64_t>(kBandBytes / kLanes, 8);

// kSumVectors of one output position's bytes.
HWY_INLINE void blend(const uint8_t* source, int64_t stride, const int32_t* weights, int count,
                      uint8_t* target) {
  std::array<hn::Vec<Sums>, kSumVectors> sums{};
  LINNET_UNROLL
  for (auto& sum : sums) sum = hn::Set(kSums, 1 << (kWeightBits - 1));
  for (int tap = 0; tap < count; ++tap, source += stride) {
    const auto weight = hn::Set(kSums, weights[tap]);
    LINNET_UNROLL
    for (int64_t part = 0; part < kSumVectors; ++part) {
      const auto levels = hn::PromoteTo(kSums, hn::LoadU(kLevels, source + part * kLanes));
      sums[part] = hn::Add(sums[part], hn::Mul(levels, weight));
    }
  }
  LINNET_UNROLL
  for (int64_t part = 0; part < kSumVectors; ++part) {
    hn::StoreU(hn::DemoteTo(kLevels, hn::ShiftRight<kWeightBits>(sums[part])), kLevels,
               target + part * kLanes);
  }
}

void resample_band(const Taps* taps, int64_t outputs, const int32_t* weights,
                   const uint32_t* source, int64_t source_stride, uint32_t* target,
                   int64_t target_stride) {
  for (int64_t output = 0; output < outputs; ++output) {
    const auto* in = reinterpret_cast<const uint8_t*>(source + taps[output].first * source_stride);
    auto* out = reinterpret_cast<uint8_t*>(target + output * target_stride);
    for (int64_t byte = 0; byte < kBandBytes; byte += kSumVectors * kLanes) {
      blend(in + byte, 4 * source_stride, weights, taps[output].count, out + byte);
    }
    weights += taps[output].count;
  }
}

// Floats are moved without being looked at, so they can stand for pixels.
void transpose_pixels(const uint32_t* source, int64_t source_stride, int64_t rows, int64_t columns,
                      uint32_t* target, int64_t target_stride) {
  copy_matrix(reinterpret_cast<const float*>(source), 1, source_stride, columns, rows,
              reinterpret_cast<float*>(target), target_stride);
}

}  // namespace

PixelKernels pixel_kernels() { return {resample_band, transpose_pixels}; }

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

PixelKernels pixel_kernels_for(Isa isa) {
  // In the order of the enum; null for one that is not built.
  constexpr std::array<PixelKernels (*)(), 6> kBuilders = {
      HWY_CHOOSE_FALLBACK(pixel_kernels), HWY_CHOOSE_SSE4(pixel_kernels),
      HWY_CHOOSE_NEON(pixel_kernels),     HWY_CHOOSE_AVX2(pixel_kernels),
      HWY_CHOOSE_AVX3(pixel_kernels),     HWY_CHOOSE_WASM(pixel_kernels)};
  return kBuilders[static_cast<size_t>(isa)]();
}

}  // namespace linnet::kernels
#endif
