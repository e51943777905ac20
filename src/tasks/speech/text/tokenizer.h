#pragma once

#include <cstddef>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "tasks/speech/text/sentences.h"
#include "tasks/speech/text/token.h"

namespace linnet::text {

// Cuts characters into tokens: at spaces, after dashes and ellipses, and where a word is too long.
class Tokenizer {
 public:
  explicit Tokenizer(Sentences& out) : out_(out) {}

  void add(const Glyph& glyph);
  // A word whose reading is known.
  void add_given(std::span<const Glyph> word, std::string said, std::u32string phonemes);
  void add_cue(Cue cue);
  void pause();

 private:
  struct Given {
    size_t end = 0;
    std::string said;
    std::u32string phonemes;
  };

  void add_blank(char32_t c);
  bool breaks_before(char32_t c) const;
  void end_token();

  Sentences& out_;
  std::vector<Glyph> glyphs_;
  size_t lead_ = 0;  // how many of them are opening punctuation
  size_t run_ = 0;   // letters and digits in a row
  std::optional<Given> given_;
  size_t column_ = 0;
  size_t line_before_ = 0;
};

// The tokens of a short, tidied text with no markup.
std::vector<Token> tokens_of(std::u32string_view text);

// The parts of a word with hyphens.
std::vector<Token> parts_of(const Token& token);

}  // namespace linnet::text
