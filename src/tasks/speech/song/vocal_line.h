#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "audio/voice_renderer.h"
#include "tasks/speech/song/melody.h"
#include "tasks/speech/song/spoken_syllable.h"

namespace linnet {

// Lays spoken syllables along a melody: each vowel starts on its beat and is held, and consonants
// keep their own pace around it, as far as there is room.
class VocalLine {
 public:
  using Sink = std::function<void(std::span<const float>)>;

  // Times are the score's, in seconds. The sound starts at `start`.
  VocalLine(const Melody& melody, int sample_rate, const VoiceRenderer::Options& options,
            double start, Sink sink);

  // A syllable is sung once the next is known, as that one's consonants take time from it.
  void add(SpokenSyllable spoken, double start, double end);
  void finish(double end);

 private:
  struct Entry {
    SpokenSyllable spoken;
    // In frames of the sound.
    double head_start = 0;
    double beat = 0;
    double end = 0;  // of its notes
    double gain = 1;
    double gain_before = 1;  // where its first consonants start
    bool fades_in = true;
  };

  double frame_at(double seconds) const { return (seconds - start_) / frame_seconds_; }
  double seconds_now() const { return start_ + static_cast<double>(frame_) * frame_seconds_; }
  void sing(const Entry& entry, Entry* next);
  void rest_until(double frame);
  void render(const VoiceFrame& frame, const VoiceRenderer::Manner& manner);

  Melody melody_;
  int sample_rate_;
  double frame_seconds_;
  double start_;
  Sink sink_;
  VoiceRenderer renderer_;
  std::optional<Entry> waiting_;
  int64_t frame_ = 0;  // the next to be made
  VoiceFrame blended_;
  std::vector<float> samples_;
  int64_t given_ = 0;
};

}  // namespace linnet
