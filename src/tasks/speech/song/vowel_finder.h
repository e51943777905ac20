// Finds each syllable's vowel in speech. A model's durations only say roughly where: one voice
// sounds a vowel during its mark of stress, and is into the next consonant by the vowel's own id.
#pragma once

#include <span>
#include <vector>

#include "audio/voice_frame.h"
#include "base/range.h"

namespace linnet {

// All places are frames.
struct ExpectedSyllable {
  double start = 0;
  double vowel_start = 0;
  double vowel_end = 0;    // of a diphthong's first part
  bool dies_away = false;  // no consonant follows the vowel, and the next syllable is not joined on
};

// Each range holds the next, and none is empty.
struct FoundSyllable {
  Range whole;
  Range vowel;
  Range steady;  // the part to hold
};

// There is at least one frame.
std::vector<FoundSyllable> find_syllables(std::span<const VoiceFrame> frames, int sample_rate,
                                          std::span<const ExpectedSyllable> expected);

}  // namespace linnet
