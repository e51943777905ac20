#include "tasks/transcription/voicing.h"

namespace linnet {
namespace {

constexpr int kLowestHz = 65;
constexpr int kStepsPerSecond = 50;
constexpr int kVowelSteps = 3;
// A periodic sound gives this share when it is as loud as the noise around it.
constexpr float kDip = 0.5F;

// As in YIN: at some lag, the first `count` samples differ from later ones far less than they do on
// average at shorter lags.
bool repeats(const float* samples, int count, int longest_lag) {
  float total = 0;
  for (int lag = 1; lag <= longest_lag; ++lag) {
    float difference = 0;
    for (int at = 0; at < count; ++at) {
      const float step = samples[at] - samples[at + lag];
      difference += step * step;
    }
    total += difference;
    if (difference * static_cast<float>(lag) < kDip * total) return true;
  }
  return false;
}

}  // namespace

bool has_pitch(std::span<const float> samples, int sample_rate) {
  const int step = sample_rate / kStepsPerSecond;
  const int longest_lag = sample_rate / kLowestHz;
  for (int run = 0; std::ssize(samples) >= step + longest_lag; samples = samples.subspan(step)) {
    run = repeats(samples.data(), step, longest_lag) ? run + 1 : 0;
    if (run == kVowelSteps) return true;
  }
  return false;
}

}  // namespace linnet
