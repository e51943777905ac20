#include "tasks/speech/song/tempo_map.h"

#include <algorithm>
#include <map>

namespace linnet::notation {

TempoMap::TempoMap(const std::vector<Change>& changes) : stretches_(1) {
  std::map<double, double> tempos;
  for (const Change& change : changes) tempos[std::max(change.beat, 0.0)] = change.tempo;
  for (const auto& [beat, tempo] : tempos) stretches_.push_back({beat, seconds_at(beat), tempo});
}

double TempoMap::seconds_at(double beat) const {
  const Stretch& stretch = stretch_at(beat);
  return stretch.seconds + (beat - stretch.beat) * 60 / stretch.tempo;
}

const TempoMap::Stretch& TempoMap::stretch_at(double beat) const {
  return *(std::ranges::upper_bound(stretches_, std::max(beat, 0.0), {}, &Stretch::beat) - 1);
}

}  // namespace linnet::notation
