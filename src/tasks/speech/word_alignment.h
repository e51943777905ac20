// Which of a sentence's phonemes belong to which word. espeak-ng does not tell, and its spaces are
// no guide: it joins some words, as in "ʌvðə", and says others as several.
#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace linnet {

enum class SymbolRole : uint8_t {
  kSound,
  kStress,    // belongs to the sound after it
  kModifier,  // belongs to the sound before it: length, tone or a diacritic
  kSpace,
  kPunctuation,
};

SymbolRole role_of(char32_t symbol);
bool is_vowel(char32_t symbol);

// How a word sounds when it is said by itself.
struct WordAlone {
  std::u32string phonemes;
  int64_t number = 0;
};

// For each of `phonemes`, the number of its word, or kNoWord for spaces and punctuation. They are
// matched by edit distance with the words said alone, so the words stay in order.
std::vector<int64_t> align_words(std::u32string_view phonemes, std::span<const WordAlone> words);

}  // namespace linnet
