#pragma once

#include <cstdint>
#include <functional>
#include <optional>
#include <span>
#include <vector>

#include "audio/voice_renderer.h"
#include "runtime/scheduler.h"
#include "tasks/speech/song/melody.h"
#include "tasks/speech/song/spoken_syllable.h"

namespace linnet {

// Lays spoken syllables along a melody: each vowel starts on its beat and is held, and consonants
// keep their own pace around it, as far as there is room.
class VocalLine {
 public:
  using Sink = std::function<void(std::span<const float>)>;

  // Times are the score's, in seconds. The sound starts at `start`. It is computed in the turns of
  // `job`, and `sink` is called between them.
  VocalLine(const Melody& melody, int sample_rate, const VoiceRenderer::Options& options,
            double start, Job& job, Sink sink);

  // A syllable is sung once the next is known, as that one's consonants take time from it.
  void add(SpokenSyllable spoken, std::span<const Note> notes);
  void finish(double end);  // after at least one

 private:
  struct Entry {
    SpokenSyllable spoken;

    // In frames of the song: its last note, and then its parts in order.
    double last_note = 0;
    double notes_end = 0;
    double start = 0;
    double beat = 0;
    double hold_start = 0;
    double hold_end = 0;
    double vowel_end = 0;
    double stop = 0;

    double gain = 1;
    // Where it joins its neighbours. Without one, it fades.
    std::optional<double> gain_before;
    std::optional<double> gain_after;

    double spoken_at(double frame) const;
    double gain_at(double frame) const;
    double fade_at(double frame) const;
    double held_at(double frame) const;
  };

  double frame_at(double seconds) const { return (seconds - start_) / frame_seconds_; }
  void fit(Entry& entry, Entry* next) const;
  void sing(const Entry& entry);
  void rest_until(double frame);
  void add_frame(VoiceFrame frame, const VoiceManner& manner);

  Melody melody_;
  int sample_rate_;
  double frame_seconds_;
  double start_;
  Job& job_;
  Sink sink_;
  VoiceRenderer renderer_;
  std::optional<Entry> waiting_;
  int64_t frame_ = 0;  // the next to be made
  int64_t given_ = 0;
};

}  // namespace linnet
