#include "tasks/transcription/features.h"

#include <algorithm>
#include <numeric>

#include "audio/pcm.h"
#include "tasks/transcription/transcription_model.h"

namespace linnet {
namespace {

constexpr int64_t kFramesAtOnce = 256;  // so that their spectrum stays in the cache

// The logarithms are to base 10, and of powers.
constexpr float kKeptRange = 8;
constexpr float kScale = 4;
constexpr float kDecibel = 0.1F / kScale;

// A frame is 10 ms. A swell lasts for three blocks, which a click does not.
constexpr int64_t kBlockFrames = 5;
constexpr int kSwellBlocks = 3;
constexpr float kSwell = 6 * kDecibel;
constexpr int64_t kBandGroups = 8;
constexpr int64_t kLeastBackgroundFrames = 200;

// Of the samples with zeros up to `length`, and mirrored beyond both ends of that.
float sample_at(std::span<const float> samples, int64_t length, int64_t position) {
  position = std::abs(position);
  if (position >= length) position = 2 * (length - 1) - position;
  return position >= 0 && position < std::ssize(samples) ? samples[position] : 0;
}

}  // namespace

Features::Features(const TranscriptionModel& model, std::span<const float> samples)
    : bands_(model.mel.bands()) {
  check_finite(samples, "the audio");
  const int64_t hop = model.mel.stft().hop();
  const int64_t size = model.mel.stft().size();
  const int64_t length = std::max(std::ssize(samples), model.window_frames * hop);
  frames_ = std::ssize(samples) / hop;
  stored_frames_ = length / hop;
  reserve_more(values_, bands_ * stored_frames_);
  values_.resize(bands_ * stored_frames_);

  std::vector<float> signal;
  for (int64_t first = 0; first < stored_frames_; first += kFramesAtOnce) {
    const int64_t count = std::min(kFramesAtOnce, stored_frames_ - first);
    signal.resize((count - 1) * hop + size);
    int64_t position = first * hop - size / 2;
    for (float& sample : signal) sample = sample_at(samples, length, position++);
    const bool is_zero = std::ranges::all_of(signal, [](float sample) { return sample == 0; });
    if (is_zero) signal.resize(size);  // one frame stands for all
    const std::vector<float> mel = model.mel.forward(signal);
    for (int64_t band = 0; band < bands_; ++band) {
      float* row = values_.data() + band * stored_frames_ + first;
      is_zero ? std::fill_n(row, count, mel[band]) : std::copy_n(&mel[band * count], count, row);
    }
  }
  const float least = std::ranges::max(values_) - kKeptRange;
  for (float& value : values_) value = (std::max(value, least) + kScale) / kScale;
}

void Features::copy_window(Range frames, std::span<float> window) const {
  const int64_t width = std::ssize(window) / bands_;
  const int64_t count = frames.intersect({0, stored_frames_}).size();
  for (int64_t band = 0; band < bands_; ++band) {
    const float* source = &values_[band * stored_frames_ + frames.begin];
    float* row = window.data() + band * width;
    std::fill(std::copy_n(source, count, row), row + width, 0);
  }
}

// The mean of each whole block.
std::vector<float> Features::levels(Range range, Range bands) const {
  std::vector<float> means(range.size() / kBlockFrames);
  const auto count = static_cast<float>(kBlockFrames * bands.size());
  for (int64_t band = bands.begin; band < bands.end; ++band) {
    const float* block = values_.data() + band * stored_frames_ + range.begin;
    for (float& mean : means) {
      mean += std::accumulate(block, block + kBlockFrames, 0.0F) / count;
      block += kBlockFrames;
    }
  }
  return means;
}

int64_t Features::lively_frames(Range range) const {
  range = range.intersect({0, frames_});
  if (range.size() < kSwellBlocks * kBlockFrames) return 0;
  // A short range may be all one vowel, so its background is taken from around it too.
  const int64_t begin =
      std::max<int64_t>(std::min(range.begin, range.end - kLeastBackgroundFrames), 0);
  const Range around =
      Range{begin, std::max(range.end, kLeastBackgroundFrames)}.intersect({0, stored_frames_});
  std::vector<bool> is_lively(range.size() / kBlockFrames);
  for (int64_t group = 0; group < kBandGroups; ++group) {
    const Range bands = Range{0, bands_}.part(group, kBandGroups);
    std::vector<float> background = levels(around, bands);
    const auto quartile = background.begin() + std::ssize(background) / 4;
    std::ranges::nth_element(background, quartile);
    int run = 0;
    auto next = is_lively.begin();
    for (const float level : levels(range, bands)) {
      ++next;
      run = level > *quartile + kSwell ? run + 1 : 0;
      if (run >= kSwellBlocks) std::fill(next - kSwellBlocks, next, true);
    }
  }
  return std::count(is_lively.begin(), is_lively.end(), true) * kBlockFrames;
}

}  // namespace linnet
