#include "tasks/transcription/utterance_splitter.h"

#include <algorithm>
#include <numeric>
#include <utility>

namespace linnet {
namespace {

constexpr int kBlocksPerSecond = 50;
constexpr size_t kLeadBlocks = 25;  // kept from before the first loud one
constexpr size_t kPauseBlocks = 40;
constexpr size_t kLeastLoudBlocks = 4;
constexpr size_t kRecentBlocks = 150;
constexpr float kLoudRatio = 10;      // of powers: 10 dB
constexpr float kLeastPower = 1e-7F;  // -70 dB

float variance_of(std::span<const float> samples) {
  const auto count = static_cast<float>(samples.size());
  const float mean = std::accumulate(samples.begin(), samples.end(), 0.0F) / count;
  float sum = 0;
  for (const float sample : samples) sum += (sample - mean) * (sample - mean);
  return sum / count;
}

}  // namespace

UtteranceSplitter::UtteranceSplitter(int sample_rate, double longest)
    : sample_rate_(sample_rate),
      block_samples_(sample_rate / kBlocksPerSecond),
      most_blocks_(std::max(static_cast<size_t>(longest * kBlocksPerSecond), 2 * kPauseBlocks)) {}

std::vector<UtteranceSplitter::Part> UtteranceSplitter::push(std::span<const float> samples) {
  std::vector<Part> parts;
  for (const float sample : samples) {
    held_.push_back(sample);
    if (held_.size() % block_samples_ != 0) continue;
    if (std::optional<Part> part = add_block()) parts.push_back(std::move(*part));
  }
  return parts;
}

std::optional<UtteranceSplitter::Part> UtteranceSplitter::add_block() {
  const float power = variance_of(std::span(held_).last(block_samples_));
  powers_.push_back(power);
  recent_.push_back(power);
  if (recent_.size() > kRecentBlocks) recent_.pop_front();
  const bool is_loud = power > std::max(kLoudRatio * std::ranges::min(recent_), kLeastPower);
  loud_blocks_ += is_loud ? 1 : 0;
  quiet_blocks_ = is_loud ? 0 : quiet_blocks_ + 1;

  if (loud_blocks_ == 0) {
    if (powers_.size() > kLeadBlocks) take(1);
    return std::nullopt;
  }
  if (quiet_blocks_ >= kPauseBlocks) return finish();
  if (powers_.size() < most_blocks_) return std::nullopt;
  const auto quietest = std::min_element(powers_.end() - std::ssize(powers_) / 4, powers_.end());
  return take(quietest - powers_.begin() + 1);
}

std::optional<UtteranceSplitter::Part> UtteranceSplitter::finish() {
  Part part = take(powers_.size());
  if (std::exchange(loud_blocks_, 0) < kLeastLoudBlocks) return std::nullopt;
  return part;
}

UtteranceSplitter::Part UtteranceSplitter::take(size_t blocks) {
  const auto count = static_cast<int64_t>(blocks * block_samples_);
  Part part = {static_cast<double>(taken_) / sample_rate_, {held_.begin(), held_.begin() + count}};
  held_.erase(held_.begin(), held_.begin() + count);
  powers_.erase(powers_.begin(), powers_.begin() + static_cast<int64_t>(blocks));
  taken_ += count;
  return part;
}

}  // namespace linnet
