#include "audio/voice_shaper.h"

#include <algorithm>
#include <cmath>

namespace linnet {
namespace {

constexpr double kLowestPitch = 20;
constexpr double kHighestPitch = 2400;

}  // namespace

VoiceShaper::VoiceShaper(int sample_rate, const VoiceShape& shape, float ceiling)
    : shape_(shape),
      analyzer_(sample_rate),
      renderer_(sample_rate, {.formant = shape.formant, .ceiling = ceiling}) {}

bool VoiceShaper::needs_all() const {
  return shape_.middle_hz != 0 || shape_.width != 0 || shape_.range != 1;
}

void VoiceShaper::measure() {
  std::vector<float> pitches;
  for (const VoiceFrame& frame : frames_) {
    if (frame.pitch > 0) pitches.push_back(frame.pitch);
  }
  if (pitches.empty()) return;
  std::ranges::sort(pitches);
  const auto percentile = [&](size_t rank) { return pitches[pitches.size() * rank / 100]; };
  median_ = percentile(50);
  const double width = std::max(12 * std::log2(percentile(95) / percentile(5)), 0.01F);
  const double fitting = shape_.width != 0 ? shape_.width / width : 1;
  stretch_ = std::min(fitting * shape_.range, VoiceShape::kMaxRange);
}

double VoiceShaper::shaped(double pitch) const {
  if (pitch == 0) return 0;
  const double middle = shape_.middle_hz != 0 ? shape_.middle_hz : median_;
  pitch = middle * std::pow(pitch / median_, stretch_) * std::exp2(shape_.pitch / 12);
  return std::clamp(pitch + shape_.added_hz, kLowestPitch, kHighestPitch);
}

void VoiceShaper::render(std::vector<float>& output) {
  for (const VoiceFrame& frame : frames_) {
    renderer_.add(frame, {.pitch = shaped(frame.pitch)}, output);
  }
  frames_.clear();
}

void VoiceShaper::add(std::span<const float> samples, std::vector<float>& output) {
  const int64_t before = std::ssize(output);
  analyzer_.add(samples, frames_);
  if (!needs_all()) render(output);
  owed_ += std::ssize(samples) - (std::ssize(output) - before);
}

void VoiceShaper::finish(std::vector<float>& output) {
  const int64_t length = std::ssize(output) + owed_;
  analyzer_.finish(frames_);
  if (needs_all()) measure();
  render(output);
  renderer_.finish(output);
  output.resize(length);
}

}  // namespace linnet
