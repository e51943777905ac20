// Pronunciations as people write them.
#pragma once

#include <string>
#include <string_view>

namespace linnet::text {

// Whether it has a symbol that only phonetic writing uses.
bool looks_like_ipa(std::u32string_view text);

// Dictionaries part syllables with dots, which a voice takes for full stops, and typists write the
// marks of stress and length as punctuation.
std::u32string plain_ipa(std::u32string ipa);

}  // namespace linnet::text
