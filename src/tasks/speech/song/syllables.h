// Divides a word's phonemes, as espeak-ng or Kokoro writes them, into syllables.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace linnet {

struct SyllableSounds {
  std::u32string onset;
  std::u32string nucleus;  // what a note holds, after any mark of stress
  std::u32string coda;

  bool operator==(const SyllableSounds&) const = default;
};

// As it is said. A word with no vowel has one syllable, and one with no sound has none.
std::vector<SyllableSounds> syllables_of(std::u32string_view phonemes);

// As it is sung on `count` notes: the weakest syllables are passed over, or vowels that speech
// drops come back, as in "ev-er-y", "bless-ed" and French "frè-re". There are fewer if that cannot
// be done. `written` is the word in lower case.
std::vector<SyllableSounds> syllables_of(std::u32string_view phonemes, size_t count,
                                         std::u32string_view written, bool is_french = false);

// Whether the voice glides to another vowel in this nucleus.
bool is_diphthong(std::u32string_view nucleus);

}  // namespace linnet
