#pragma once

#include <vector>

namespace linnet::notation {

// From beats, which are quarter notes, to seconds.
class TempoMap {
 public:
  static constexpr double kDefaultTempo = 120;

  struct Change {
    double beat = 0;
    double tempo = kDefaultTempo;  // beats a minute, above 0
  };

  // In any order. Of several on one beat, the last counts.
  explicit TempoMap(const std::vector<Change>& changes);

  double seconds_at(double beat) const;
  double tempo_at(double beat) const { return stretch_at(beat).tempo; }

 private:
  struct Stretch {
    double beat = 0;
    double seconds = 0;
    double tempo = kDefaultTempo;
  };

  const Stretch& stretch_at(double beat) const;

  std::vector<Stretch> stretches_;  // the first is at beat 0
};

}  // namespace linnet::notation
