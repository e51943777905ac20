#pragma once

#include <vector>

#include "audio/voice_frame.h"

namespace linnet {

// A syllable as the voice said it, cut into the parts that singing treats differently.
struct SpokenSyllable {
  std::vector<VoiceFrame> frames;  // without any long silence
  // Where each part ends, in order: the consonants before the vowel, its attack, what is held, and
  // the rest of it. Then come the consonants after it.
  size_t head_end = 0;
  size_t attack_end = 0;
  size_t hold_end = 0;
  size_t vowel_end = 0;
};

}  // namespace linnet
