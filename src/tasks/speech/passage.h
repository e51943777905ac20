// What the text front end hands to a voice.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "audio/voice_shape.h"

namespace linnet {

// How much of the original text comes before a place in it.
struct TextPosition {
  int64_t characters = 0;  // code points
  int64_t bytes = 0;       // of UTF-8

  bool operator==(const TextPosition&) const = default;
};

struct TextRange {
  TextPosition begin;
  TextPosition end;

  bool operator==(const TextRange&) const = default;
};

// A word of the original text. "$42" is one, though it is said as several.
struct Word {
  size_t begin = 0;  // what is said for it, in the passage's text
  size_t end = 0;
  std::string written;      // without the punctuation and markup around it
  std::string punctuated;   // with that punctuation, for subtitles
  TextRange source;         // of `written`
  std::u32string phonemes;  // if there are any, they are said in place of its text
};

// A named place, which is reported when the speech reaches it.
struct Mark {
  std::string name;
  size_t word = 0;  // how many of the passage's words come before it
  TextRange source;
};

// What markup asks for, on top of the speaker's own options.
struct Delivery {
  double speed = 1;
  double volume = 1;
  VoiceShape shape;
  std::string voice;     // empty for the speaker's own
  std::string language;  // of xml:lang, if an extension's rule may ask for it

  bool operator==(const Delivery&) const = default;
};

// A stretch of text that can be turned into phonemes by itself: composed, with single spaces. It
// may have no text, if it only carries a pause or marks.
struct Passage {
  std::u32string text;
  bool ends_sentence = true;  // false if it was cut for its length, at a clause or by markup
  bool is_phonemes = false;
  std::vector<Word> words;
  std::vector<Mark> marks;
  Delivery delivery;
  std::optional<double> pause_before;  // seconds, in place of the usual gap
};

}  // namespace linnet
