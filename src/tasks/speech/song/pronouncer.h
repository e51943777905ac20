#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "tasks/speech/song/score.h"
#include "tasks/speech/song/syllables.h"
#include "tasks/speech/speech_engine.h"
#include "tasks/speech/text_options.h"

namespace linnet {

struct SungSyllable {
  SyllableSounds sounds;
  std::span<const Note> notes;  // of the score
  bool ends_word = false;
  bool ends_clause = false;

  double start() const { return notes.front().start; }
  double end() const { return notes.back().end; }
};

// Reads lyrics as a voice reads text, with its numbers, lexicon and [[IPA]].
class Pronouncer {
 public:
  Pronouncer(std::shared_ptr<SpeechEngine> engine, TextOptions options);

  // A SyllableCounter.
  std::vector<size_t> count_syllables(std::span<const std::string> words) const;

  // Of a score whose lyrics are set. Throws for a word that makes no sound.
  std::vector<SungSyllable> syllables(const Score& score) const;

 private:
  // In the voice's symbols, as each is said among the others.
  std::vector<std::u32string> phonemes_of(std::span<const std::string> words) const;

  std::shared_ptr<SpeechEngine> engine_;
  TextOptions options_;
};

}  // namespace linnet
