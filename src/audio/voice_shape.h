#pragma once

#include <algorithm>

namespace linnet {

// A change to the pitch and timbre of speech. The default changes nothing.
struct VoiceShape {
  static constexpr double kMaxPitch = 24;
  static constexpr double kMaxFormant = 12;
  static constexpr double kMaxRange = 4;

  // In the order in which they apply.
  double middle_hz = 0;  // unless 0, where the median pitch of each utterance goes
  double width = 0;      // unless 0, semitones between its 5th and 95th percentiles
  double range = 1;      // multiplies the intervals about the median
  double pitch = 0;      // semitones
  double added_hz = 0;
  double formant = 0;  // semitones by which the resonances move

  // This with `more` on top, within the limits. What is given in Hz takes the place of the rest.
  VoiceShape then(const VoiceShape& more) const {
    const bool adds_pitch = more.middle_hz == 0;
    return {.middle_hz = adds_pitch ? middle_hz : more.middle_hz,
            .width = more.width != 0 ? more.width : width,
            .range = std::min((more.width != 0 ? 1 : range) * more.range, kMaxRange),
            .pitch = std::clamp((adds_pitch ? pitch : 0) + more.pitch, -kMaxPitch, kMaxPitch),
            .added_hz = (adds_pitch ? added_hz : 0) + more.added_hz,
            .formant = std::clamp(formant + more.formant, -kMaxFormant, kMaxFormant)};
  }

  bool operator==(const VoiceShape&) const = default;
};

}  // namespace linnet
