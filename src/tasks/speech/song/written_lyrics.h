#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/speech/song/score.h"

namespace linnet::notation {

// What one note takes.
struct Syllable {
  Note::Role role = Note::Role::kHolds;
  std::string text;
  size_t elisions = 0;  // how many more words start on the note
};

// By the spaces, hyphens, underscores and ties that are written. Punctuation alone gives none.
std::vector<Syllable> split_lyrics(std::string_view lyrics);

// Their texts as one note's.
std::string joined_text(std::span<const Syllable> syllables);

}  // namespace linnet::notation
