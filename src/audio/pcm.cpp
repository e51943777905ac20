#include "audio/pcm.h"

#include <cmath>

namespace linnet {

int64_t to_pcm16(std::span<const float> samples, float gain, std::span<int16_t> pcm) {
  constexpr float kFullScale = 32767;
  const float scale = gain * kFullScale;
  int64_t out_of_range = 0;
  for (size_t i = 0; i < samples.size(); ++i) {
    float value = samples[i] * scale;
    if (!(std::abs(value) <= kFullScale)) {
      value = std::isnan(value) ? 0 : std::copysign(kFullScale, value);
      ++out_of_range;
    }
    pcm[i] = static_cast<int16_t>(std::rint(value));
  }
  return out_of_range;
}

}  // namespace linnet
