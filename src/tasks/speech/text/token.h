#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "tasks/speech/passage.h"
#include "tasks/speech/text/glyph.h"

namespace linnet::text {

// What markup asks for between words. The number is a pause, in seconds.
using Cue = std::variant<Mark, double, Delivery>;

// A word with the punctuation around it. The strings are composed UTF-8.
struct Token {
  Token() = default;
  // all[first, last) are the word.
  Token(std::vector<Glyph> all, size_t first, size_t last);

  bool has_dot() const { return trail.starts_with('.') && !trail.starts_with(".."); }
  // Whether a full stop, question mark or exclamation mark comes last, but for quotes and brackets.
  bool has_stop() const;
  bool has_clause_mark() const;
  char32_t initial() const { return begin < end ? glyphs[begin].c : 0; }

  void say(std::string text) {
    said = std::move(text);
    is_read = true;
  }
  // Takes the dot after it as part of the word.
  void abbreviate() { is_abbreviated = has_dot(); }
  // Becomes one word with the next token.
  void absorb(const Token& next);
  // glyphs[first, last) as a token, whose word ends at `word_end`.
  Token part(size_t first, size_t word_end, size_t last) const;

  std::vector<Glyph> glyphs;
  size_t begin = 0;
  size_t end = 0;
  std::string lead;
  std::string word;
  std::string trail;

  std::string said;  // the word itself until it is read; empty for silence
  std::u32string phonemes;
  bool is_read = false;
  bool is_abbreviated = false;

  bool starts_sentence = false;
  size_t line_before = 0;  // if it starts a line inside a block, the length of the one before
  std::vector<Cue> cues;   // before it
};

std::string plain_text(std::span<const Glyph> glyphs);
std::string written_text(std::span<const Glyph> glyphs);

// Adds the English "'s" to what is said.
void make_possessive(Token& token);

}  // namespace linnet::text
