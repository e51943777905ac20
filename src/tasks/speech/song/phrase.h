// What one run of a voice's model says of a song.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <vector>

#include "tasks/speech/song/pronouncer.h"
#include "tasks/speech/utterance.h"

namespace linnet {

// How many of the syllables that are left make the next phrase.
size_t phrase_length(std::span<const SungSyllable> syllables);

// Whether this is the last of them, or a rest follows that is long enough to breathe in.
bool ends_breath(std::span<const SungSyllable> syllables, size_t index);

struct Phrase {
  // Where a syllable's parts start among the ids of all the utterances.
  struct Ids {
    int64_t first = -1;
    int64_t nucleus = -1;  // with its mark of stress
    int64_t vowel = -1;
  };

  std::vector<Utterance> utterances;  // one, unless the voice's config asks for silences
  std::vector<Ids> syllables;
};

Phrase make_phrase(const VoiceConfig& config, std::span<const SungSyllable> syllables);

}  // namespace linnet
