#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "audio/voice_frame.h"
#include "tasks/speech/song/vowel_finder.h"

namespace linnet {

// A syllable as the voice said it, in the parts that singing treats differently.
struct SpokenSyllable {
  std::vector<VoiceFrame> frames;  // without any long silence
  // Where each part ends, in order: the consonants before the vowel, its attack, what is held, and
  // the rest of it. Then come the consonants after it.
  size_t head_end = 0;
  size_t attack_end = 0;
  size_t hold_end = 0;
  size_t vowel_end = 0;

  double level = 0;        // of what is held
  double usual_level = 0;  // the median of that in the phrase
};

std::vector<SpokenSyllable> cut_syllables(std::span<const VoiceFrame> frames, int sample_rate,
                                          std::span<const FoundSyllable> found);

}  // namespace linnet
