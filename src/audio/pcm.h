#pragma once

#include <cstdint>
#include <span>

namespace linnet {

// Scales by `gain` and rounds to 16 bits, where 1.0 is 32767. What lies beyond saturates and NaN
// becomes silence; the result is the count of such samples. The spans have one size.
int64_t to_pcm16(std::span<const float> samples, float gain, std::span<int16_t> pcm);

}  // namespace linnet
