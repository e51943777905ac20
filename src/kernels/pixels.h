// Resampling of pictures whose pixels have four bytes. It works on bands of lines that lie side by
// side in a vector, so nothing is summed across lanes.
#pragma once

#include <cstdint>

#include "kernels/isa.h"

namespace linnet::kernels {

inline constexpr int kBandPixels = 16;
inline constexpr int kWeightBits = 22;  // after the point

// One output position is a weighted sum of `count` input positions, from `first` on.
struct Taps {
  int32_t first = 0;
  int32_t count = 0;
};

// Strides are in pixels.
struct PixelKernels {
  // Each position is kBandPixels pixels. The outputs' weights follow one another.
  void (*resample_band)(const Taps* taps, int64_t outputs, const int32_t* weights,
                        const uint32_t* source, int64_t source_stride, uint32_t* target,
                        int64_t target_stride) = nullptr;
  // The source has `rows` of `columns`.
  void (*transpose)(const uint32_t* source, int64_t source_stride, int64_t rows, int64_t columns,
                    uint32_t* target, int64_t target_stride) = nullptr;
};

PixelKernels pixel_kernels_for(Isa isa);

}  // namespace linnet::kernels
