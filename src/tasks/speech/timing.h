#pragma once

#include <cstdint>
#include <string>

#include "tasks/speech/passage.h"

namespace linnet {

// When something is said, by the model's own durations.
struct Timing {
  enum class Kind : uint8_t { kWord, kPhoneme, kMark };

  Kind kind = Kind::kWord;
  std::string text;        // the word as written, the phoneme, or the mark's name
  std::string punctuated;  // a word with its punctuation
  int64_t start = 0;       // in samples, from the start of the text's audio
  int64_t end = 0;
  TextRange source;  // for a phoneme, that of its word
  bool ends_sentence = false;
};

// Which of them are wanted.
struct TimingKinds {
  bool words = false;
  bool phonemes = false;
  bool marks = false;

  bool any() const { return words || phonemes || marks; }
};

}  // namespace linnet
