#include "tasks/speech/song/tempo_map.h"

#include <algorithm>

namespace linnet::notation {

TempoMap::TempoMap(std::vector<Change> changes) : stretches_(1) {
  std::ranges::stable_sort(changes, {}, &Change::beat);
  for (const Change& change : changes) {
    const double beat = std::max(change.beat, 0.0);
    stretches_.push_back({beat, seconds_at(beat), change.tempo});
  }
}

double TempoMap::seconds_at(double beat) const {
  const Stretch& stretch = stretch_at(beat);
  return stretch.seconds + (beat - stretch.beat) * 60 / stretch.tempo;
}

const TempoMap::Stretch& TempoMap::stretch_at(double beat) const {
  return *(std::ranges::upper_bound(stretches_, std::max(beat, 0.0), {}, &Stretch::beat) - 1);
}

}  // namespace linnet::notation
