#include "audio/voice_analyzer.h"

#include <algorithm>
#include <cmath>

#include "base/thread_pool.h"

namespace linnet {
namespace {

constexpr size_t kBatch = FrameMeter::kBatch;
constexpr double kLowestPitch = 60;
constexpr double kHighestPitch = 600;
constexpr float kLargestSample = 1000;

}  // namespace

VoiceAnalyzer::VoiceAnalyzer(int sample_rate, ThreadPool& pool)
    : pool_(pool),
      hop_(pitch_frame_samples(sample_rate)),
      size_(FrameMeter::transform_size(sample_rate)),
      fft_(size_),
      meters_(pool.size(), FrameMeter(fft_, sample_rate)),
      tracker_(sample_rate, kLowestPitch, kHighestPitch) {}

void VoiceAnalyzer::analyze(size_t count, std::vector<VoiceFrame>& frames) {
  const std::vector<float> spectrum(size_ / 2 + 1);
  for (const float pitch : std::span(pitches_).first(count)) {
    frames.push_back({pitch, spectrum, spectrum, {}, std::vector<float>(2 * hop_)});
  }
  const std::span<VoiceFrame> added = std::span(frames).last(count);
  pool_.for_each(ceil_div(count, kBatch), [&](int64_t batch, int thread) {
    const size_t first = batch * kBatch;
    meters_[thread].measure(input_, frame_ + static_cast<int64_t>(first),
                            added.subspan(first, std::min(count - first, kBatch)));
  });
  frame_ += static_cast<int64_t>(count);
  pitches_.erase(pitches_.begin(), pitches_.begin() + count);
  input_.drop_before(frame_ * hop_ - static_cast<int64_t>(size_));
}

// The tracker lags by more than the windows reach.
void VoiceAnalyzer::add(std::span<const float> samples, std::vector<VoiceFrame>& frames) {
  std::vector<float> sane(samples.begin(), samples.end());
  for (float& sample : sane) sample = std::abs(sample) < kLargestSample ? sample : 0;
  input_.add(sane);
  tracker_.add(sane, pitches_);
  analyze(pitches_.size() / kBatch * kBatch, frames);
}

void VoiceAnalyzer::finish(std::vector<VoiceFrame>& frames) {
  tracker_.finish(pitches_);
  analyze(pitches_.size(), frames);
}

}  // namespace linnet
