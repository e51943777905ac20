#include "audio/pcm.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "base/memory_limit.h"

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

std::vector<float> from_pcm16(std::span<const int16_t> pcm) {
  std::vector<float> samples(pcm.size());
  for (size_t i = 0; i < pcm.size(); ++i) samples[i] = static_cast<float>(pcm[i]) / 32768;
  return samples;
}

void saturate(std::span<float> samples) {
  for (float& sample : samples) sample = std::isnan(sample) ? 0 : std::clamp(sample, -1.0F, 1.0F);
}

int64_t amplify(std::span<float> samples, float gain) {
  int64_t changed = 0;
  for (float& sample : samples) {
    const float scaled = sample * gain;
    sample = std::isnan(scaled) ? 0 : std::clamp(scaled, -1.0F, 1.0F);
    changed += sample != scaled ? 1 : 0;
  }
  return changed;
}

void check_rate_and_channels(int sample_rate, int channels) {
  check_between("the sample rate", sample_rate, kMinSampleRate, kMaxSampleRate);
  check_between("the number of channels", channels, 1, kMaxChannels);
}

void check_whole_frames(size_t samples, int channels) {
  if (samples % channels == 0) return;
  fail(ErrorCode::kInvalidArgument, "{} samples are not whole frames of {} channels", samples,
       channels);
}

void check_finite(std::span<const float> values, std::string_view what) {
  const auto bad = std::ranges::find_if(values, [](float value) { return !std::isfinite(value); });
  if (bad == values.end()) return;
  fail(ErrorCode::kInvalidArgument, "{} has {} at position {}; it must be finite", what, *bad,
       bad - values.begin());
}

void check_between(std::string_view what, double value, double least, double most) {
  if (value >= least && value <= most) return;
  fail(ErrorCode::kInvalidArgument, "{} is {}; it must be from {} to {}", what, value, least, most);
}

void reserve_more(std::vector<float>& samples, size_t count) {
  if (count <= samples.capacity() - samples.size()) return;
  const size_t capacity = samples.size() + std::max(count, samples.size() / 2);
  check_memory_for(capacity * sizeof(float));
  samples.reserve(capacity);
}

}  // namespace linnet
