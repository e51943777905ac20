#include "tasks/speech/song/spoken_syllable.h"

#include <algorithm>

namespace linnet {
namespace {

// Of the phrase's highest level.
constexpr double kQuiet = 0.01;
constexpr double kAfterSound = 0.025;  // a room's echo, or a breath

constexpr double kCreakBandHz = 1200;
constexpr double kCreakShare = 0.8;  // of the power, in that band

// In frames. A stop needs some silence before its burst, but the voice's pauses are not the song's.
constexpr int64_t kLongestSilence = 8;
constexpr int64_t kMargin = 2;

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
    voice_creak(spoken);
    return spoken;
  }

 private:
  bool is_quiet(int64_t frame) const { return levels_[frame] < kQuiet * loudest_; }

  // The end of a vowel, or a nasal after it, may be too rough to have a pitch. Left as it is, it
  // would be heard at that of speech.
  void voice_creak(SpokenSyllable& spoken) const {
    for (VoiceFrame& frame : std::span(spoken.frames).subspan(spoken.vowel_end)) {
      const double low = frame.power_between(0, kCreakBandHz, sample_rate_);
      const bool is_dark = low > kCreakShare * frame.power_between(0, sample_rate_, sample_rate_);
      if (!is_dark || frame.level(sample_rate_) < kAfterSound * loudest_) break;
      if (frame.pitch == 0) frame.pitch = VoiceFrame::kUsualPitch;
    }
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
