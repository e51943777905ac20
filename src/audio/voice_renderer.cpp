#include "audio/voice_renderer.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <utility>

#include "audio/pitch_tracker.h"
#include "base/thread_pool.h"

namespace linnet {
namespace {

constexpr size_t kBatch = FramePlayer::kBatch;

// A phase that jumps from frame to frame is heard as a shaky pitch. It goes this share of the way.
constexpr float kPhaseFollowing = 0.15F;

}  // namespace

VoiceRenderer::VoiceRenderer(int sample_rate, const Options& options, ThreadPool& pool)
    : pool_(pool),
      hop_(pitch_frame_samples(sample_rate)),
      size_(FramePlayer::transform_size(sample_rate)),
      fft_(size_),
      players_(pool.size(), FramePlayer(fft_, sample_rate, options.formant)),
      parts_(1),
      white_(2 * hop_),
      mix_begin_(-static_cast<int64_t>(size_ / 2)),
      limiter_(sample_rate, options.ceiling) {}

void VoiceRenderer::add(VoiceFrame frame, const VoiceManner& manner) {
  const FramePart& last = parts_.back();
  FramePart part = {std::move(frame), manner};
  if (manner.pitch > 0) part.manner.pitch = std::max(manner.pitch, FramePlayer::kLowestPitch);
  part.turns =
      std::fmod(last.turns + players_.front().turns_after(last.manner, part.manner, hop_), 1);
  if (part.has_harmonics()) {
    constexpr double kMiddle = std::minstd_rand::max() / 2.0;
    std::copy_n(white_.begin() + hop_, hop_, white_.begin());
    for (float& sample : std::span(white_).last(hop_)) {
      sample = std::numbers::sqrt3 * (random_() / kMiddle - 1);  // of variance 1
    }
    part.frame.samples = white_;
  }
  if (part.has_harmonics() && last.has_harmonics()) {
    for (size_t bin = 0; bin < last.frame.phase.size(); ++bin) {
      const float before = last.frame.phase[bin];
      part.frame.phase[bin] = before + kPhaseFollowing * (part.frame.phase[bin] - before);
    }
  }
  parts_.push_back(std::move(part));
}

// Each batch has a mix of its own, and they are added in order.
void VoiceRenderer::play(size_t count) {
  const size_t batches = ceil_div(count, kBatch);
  const size_t length = (kBatch - 1) * hop_ + size_;
  std::vector<float> mixes(batches * length);
  pool_.for_each(batches, [&](int64_t batch, int thread) {
    const size_t first = batch * kBatch;
    players_[thread].play(std::span(parts_).subspan(first, std::min(count - first, kBatch) + 1),
                          std::span(mixes).subspan(batch * length, length));
  });
  const size_t start = played_ * hop_ - static_cast<int64_t>(size_ / 2) - mix_begin_;
  mix_.resize(std::max(mix_.size(), start + batches * kBatch * hop_ + size_));
  for (size_t batch = 0; batch < batches; ++batch) {
    float* mix = &mix_[start + batch * kBatch * hop_];
    for (size_t at = 0; at < length; ++at) mix[at] += mixes[batch * length + at];
  }
  parts_.erase(parts_.begin(), parts_.begin() + count);
  played_ += static_cast<int64_t>(count);
}

// What spreads to before the first frame is left out.
void VoiceRenderer::give_until(int64_t position, std::vector<float>& output) {
  const int64_t first = std::max<int64_t>(mix_begin_, 0);
  if (position <= first) return;
  limiter_.add(std::span(mix_).subspan(first - mix_begin_, position - first), output);
  mix_.erase(mix_.begin(), mix_.begin() + (position - mix_begin_));
  mix_begin_ = position;
}

void VoiceRenderer::render(std::vector<float>& output) {
  play(waiting() / kBatch * kBatch);
  give_until(played_ * hop_ - static_cast<int64_t>(size_ / 2), output);
}

void VoiceRenderer::finish(std::vector<float>& output) {
  play(waiting());
  give_until((played_ - 1) * hop_, output);
  limiter_.finish(output);
}

}  // namespace linnet
