#pragma once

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

  bool operator==(const VoiceShape&) const = default;
};

}  // namespace linnet
