// What one run of a voice's model says of a song.
#pragma once

#include <cstddef>
#include <span>
#include <vector>

#include "base/range.h"
#include "tasks/speech/song/pronouncer.h"
#include "tasks/speech/utterance.h"

namespace linnet {

// How many of the syllables that are left make the next phrase.
size_t phrase_length(std::span<const SungSyllable> syllables);

struct Phrase {
  // Where a syllable's symbols are among the ids of all the utterances.
  struct Ids {
    int64_t first = 0;
    Range nucleus;      // with its mark of stress and its padding
    int64_t vowel = 0;  // the first in that
  };

  std::vector<Utterance> utterances;  // one, unless the voice's config asks for silences
  std::vector<Ids> syllables;
};

Phrase make_phrase(const VoiceConfig& config, std::span<const SungSyllable> syllables);

}  // namespace linnet
