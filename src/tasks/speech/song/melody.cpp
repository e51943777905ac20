#include "tasks/speech/song/melody.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace linnet {
namespace {

// A note should be in tune on its beat, so most of the way to it is made before that.
constexpr double kGlideBeforeBeat = 0.8;
constexpr double kMostOfNoteInGlide = 0.3;

// In seconds.
constexpr double kVibratoDelay = 0.25;
constexpr double kVibratoSwell = 0.4;
constexpr double kVibratoFade = 0.08;
constexpr double kEdge = 0.03;

}  // namespace

double eased(double start, double end, double at) {
  if (at >= end) return 1;
  return at <= start ? 0 : 0.5 - 0.5 * std::cos(std::numbers::pi * (at - start) / (end - start));
}

// The last that has started, or else the first.
size_t Melody::note_at(double seconds) const {
  const size_t started =
      std::ranges::upper_bound(notes_, seconds, {}, &Note::start) - notes_.begin();
  return std::max<size_t>(started, 1) - 1;
}

// To the next note. In a rest it comes early, to be over before that note's consonants.
Melody::Glide Melody::glide_after(size_t index) const {
  const Note& from = notes_[index];
  const Note& to = notes_[index + 1];
  const double shorter = std::min(to.start - from.start, to.end - to.start);
  const double length = std::min(style_.glide, kMostOfNoteInGlide * shorter);
  const double start = std::min(to.start - kGlideBeforeBeat * length, from.end);
  return {start, start + length};
}

// In semitones.
double Melody::vibrato_at(size_t index, double seconds) const {
  const double held = seconds - notes_[index].start - kVibratoDelay;
  double depth = style_.vibrato / 100 * eased(0, kVibratoSwell, held);
  if (index + 1 < notes_.size())
    depth *= eased(0, kVibratoFade, glide_after(index).start - seconds);
  return depth * std::sin(2 * std::numbers::pi * style_.vibrato_rate * held);
}

double Melody::pitch_at(double seconds) const {
  size_t index = note_at(seconds);
  if (index > 0 && seconds < glide_after(index - 1).end) --index;
  double pitch = notes_[index].pitch + vibrato_at(index, seconds);
  if (index + 1 < notes_.size()) {
    const auto [start, end] = glide_after(index);
    pitch += (notes_[index + 1].pitch - notes_[index].pitch) * eased(start, end, seconds);
  }
  return 440 * std::exp2((pitch - 69) / 12);
}

double Melody::sounding_at(double seconds) const {
  const size_t index = note_at(seconds);
  if (index + 1 == notes_.size()) return 1;
  const double rest_start = notes_[index].end;
  const double rest_end = notes_[index + 1].start;
  if (rest_end - rest_start < kShortestRest) return 1;
  return 1 - eased(0, kEdge, std::min(seconds - rest_start, rest_end - seconds));
}

}  // namespace linnet
