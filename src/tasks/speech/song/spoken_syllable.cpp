#include "tasks/speech/song/spoken_syllable.h"

#include <algorithm>
#include <array>

namespace linnet {
namespace {

// Of the phrase's highest level.
constexpr double kQuiet = 0.01;
constexpr double kAfterSound = 0.025;  // a room's echo, or a breath

constexpr double kDarkHz = 1200;
constexpr double kDarkShare = 0.8;  // of the power, under that
constexpr std::array<float, VoiceFrame::kBands> kMostNoise = {0.05, 0.1, 0.25, 0.6, 1};
constexpr size_t kCreakReach = 2;  // frames to either side, which span its pulses

// In frames. A stop needs some silence before its burst, but the voice's pauses are not the song's.
constexpr int64_t kLongestSilence = 8;
constexpr int64_t kMargin = 2;

std::vector<float> mean_power(std::span<const VoiceFrame> frames) {
  std::vector<float> mean(frames.front().power.size());
  for (const VoiceFrame& frame : frames) {
    for (size_t bin = 0; bin < mean.size(); ++bin) mean[bin] += frame.power[bin] / frames.size();
  }
  return mean;
}

class Cutter {
 public:
  Cutter(std::span<const VoiceFrame> frames, int sample_rate)
      : frames_(frames), sample_rate_(sample_rate) {
    for (const VoiceFrame& frame : frames) levels_.push_back(frame.level(sample_rate));
    loudest_ = std::ranges::max(levels_);
  }

  SpokenSyllable cut(const FoundSyllable& found, bool is_first, bool is_last) const {
    Range whole = found.whole;
    while (is_last && whole.end > found.vowel.end + kMargin &&
           levels_[whole.end - kMargin] < kAfterSound * loudest_) {
      --whole.end;
    }
    SpokenSyllable spoken;
    int64_t silence = is_first ? kLongestSilence : 0;
    for (int64_t frame = whole.begin; frame < whole.end; ++frame) {
      silence = !found.vowel.contains(frame) && is_quiet(frame) ? silence + 1 : 0;
      const bool precedes_sound = frame + kMargin < whole.end && !is_quiet(frame + kMargin);
      if (silence > kLongestSilence && !precedes_sound) continue;
      spoken.frames.push_back(frames_[frame]);
      const size_t count = spoken.frames.size();
      if (frame < found.vowel.begin) spoken.head_end = count;
      if (frame < found.steady.begin) spoken.attack_end = count;
      if (frame < found.steady.end) spoken.hold_end = count;
      if (frame < found.vowel.end) spoken.vowel_end = count;
      if (found.steady.contains(frame)) spoken.level += levels_[frame] / found.steady.size();
    }
    smooth_creak(spoken);
    return spoken;
  }

 private:
  bool is_quiet(int64_t frame) const { return levels_[frame] < kQuiet * loudest_; }

  // A vowel, or a nasal after it, may be too rough to have a pitch. Left as it is, it would be
  // heard as a rasp at that of speech.
  void smooth_creak(SpokenSyllable& spoken) const {
    std::vector<VoiceFrame>& frames = spoken.frames;
    size_t end = spoken.vowel_end;
    while (end < frames.size() && is_dark(frames[end])) ++end;
    const std::vector<VoiceFrame> rough(frames.begin() + spoken.head_end, frames.begin() + end);
    for (size_t at = 0; at < rough.size(); ++at) {
      VoiceFrame& frame = frames[spoken.head_end + at];
      std::ranges::transform(frame.noise, kMostNoise, frame.noise.begin(), std::ranges::min);
      if (frame.pitch > 0) continue;
      frame.pitch = VoiceFrame::kUsualPitch;
      const size_t first = at - std::min(at, kCreakReach);
      frame.power = mean_power(
          std::span(rough).subspan(first, std::min(at + kCreakReach + 1, rough.size()) - first));
    }
  }

  bool is_dark(const VoiceFrame& frame) const {
    const double low = frame.power_between(0, kDarkHz, sample_rate_);
    return low > kDarkShare * frame.power_between(0, sample_rate_, sample_rate_) &&
           frame.level(sample_rate_) > kAfterSound * loudest_;
  }

  std::span<const VoiceFrame> frames_;
  int sample_rate_;
  std::vector<double> levels_;
  double loudest_ = 0;
};

}  // namespace

std::vector<SpokenSyllable> cut_syllables(std::span<const VoiceFrame> frames, int sample_rate,
                                          std::span<const FoundSyllable> found) {
  const Cutter cutter(frames, sample_rate);
  std::vector<SpokenSyllable> syllables;
  std::vector<double> levels;
  for (size_t index = 0; index < found.size(); ++index) {
    syllables.push_back(cutter.cut(found[index], index == 0, index + 1 == found.size()));
    levels.push_back(syllables.back().level);
  }
  std::ranges::sort(levels);
  for (SpokenSyllable& syllable : syllables) syllable.usual_level = levels[levels.size() / 2];
  return syllables;
}

}  // namespace linnet
