#include "audio/voice_shaper.h"

#include <algorithm>
#include <cmath>
#include <utility>

namespace linnet {
namespace {

constexpr double kHighestPitch = 2400;

}  // namespace

VoiceShaper::VoiceShaper(int sample_rate, const VoiceShape& shape, float ceiling, ThreadPool& pool)
    : shape_(shape),
      analyzer_(sample_rate, pool),
      renderer_(sample_rate, {.formant = shape.formant, .ceiling = ceiling}, pool) {}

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
  return std::clamp(pitch + shape_.added_hz, FramePlayer::kLowestPitch, kHighestPitch);
}

void VoiceShaper::pass_frames_on() {
  for (VoiceFrame& frame : frames_) {
    const VoiceManner manner = {.pitch = shaped(frame.pitch)};
    renderer_.add(std::move(frame), manner);
  }
  frames_.clear();
}

void VoiceShaper::add(std::span<const float> samples, std::vector<float>& output) {
  const int64_t before = std::ssize(output);
  analyzer_.add(samples, frames_);
  if (!needs_all()) pass_frames_on();
  renderer_.render(output);
  owed_ += std::ssize(samples) - (std::ssize(output) - before);
}

void VoiceShaper::finish(std::vector<float>& output) {
  const int64_t length = std::ssize(output) + owed_;
  analyzer_.finish(frames_);
  if (needs_all()) measure();
  pass_frames_on();
  renderer_.finish(output);
  output.resize(length);
}

}  // namespace linnet
