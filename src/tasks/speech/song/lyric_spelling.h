// Lyrics have spellings that a reader of prose gets wrong, or spells out.
#pragma once

#include <span>
#include <string>
#include <string_view>

namespace linnet {

// Each word as it should be read: "mmm" as a hum, and in English "heav'n" as "heaven". Karaoke
// files shout, so where most words are in capitals, those are lowered. [[IPA]] stays as it is.
void respell_lyrics(std::span<std::u32string> words, bool is_english);

// Whether these syllables of a word are each a word, as in "na-na-na" and "fa-la-la".
bool is_refrain(std::span<const std::u32string> syllables);

// In lower case, and without the punctuation around it.
std::u32string bare_word(std::u32string_view word);

}  // namespace linnet
