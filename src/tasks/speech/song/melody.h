#pragma once

#include <span>

#include "tasks/speech/song/score.h"

namespace linnet {

struct SingingStyle {
  static constexpr double kMaxVibrato = 200;
  static constexpr double kMinVibratoRate = 1;
  static constexpr double kMaxVibratoRate = 12;
  static constexpr double kMaxGlide = 1;

  double vibrato = 25;        // cents to either side, once a note has been held for a while
  double vibrato_rate = 5.5;  // Hz
  double glide = 0.07;        // seconds from one note to the next
};

// A shorter gap between two notes is only the way that they were played or typed.
inline constexpr double kShortestRest = 0.06;

// From 0 at `start` and before to 1 at `end` and after, with no corner.
double eased(double start, double end, double at);

// The pitch that a singer follows through some notes. They must outlive this.
class Melody {
 public:
  Melody(std::span<const Note> notes, const SingingStyle& style) : notes_(notes), style_(style) {}

  // In Hz, at any time: consonants before a note have its pitch.
  double pitch_at(double seconds) const;

  // From 0 in a rest to 1 in a note, with soft edges.
  double sounding_at(double seconds) const;

 private:
  struct Glide {
    double start = 0;
    double end = 0;
  };

  size_t note_at(double seconds) const;
  Glide glide_after(size_t index) const;
  double vibrato_at(size_t index, double seconds) const;

  std::span<const Note> notes_;
  SingingStyle style_;
};

}  // namespace linnet
