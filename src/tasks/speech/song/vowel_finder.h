// Finds each syllable's vowel in speech. A model's durations only say roughly where: one voice
// sounds a vowel during its mark of stress, and is into the next consonant by the vowel's own id.
#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "audio/voice_frame.h"
#include "base/range.h"

namespace linnet {

// All places are frames.
struct ExpectedSyllable {
  double start = 0;
  double vowel_start = 0;
  double vowel_end = 0;  // of a diphthong's first part
  bool is_diphthong = false;
};

struct FoundSyllable {
  Range whole;  // each ends where the next starts
  Range vowel;
  Range steady;  // the part of the vowel to hold; never empty
};

// There is at least one frame.
std::vector<FoundSyllable> find_syllables(std::span<const VoiceFrame> frames, int sample_rate,
                                          std::span<const ExpectedSyllable> expected);

// The power of a frame from `low` to `high` Hz, as a mean square.
double power_between(const VoiceFrame& frame, int sample_rate, double low, double high);

}  // namespace linnet
