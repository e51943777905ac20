#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/speech/text/english_numbers.h"
#include "tasks/speech/text/token.h"
#include "tasks/speech/text_options.h"

namespace linnet::text::english {

// A token and its neighbours, as a rule sees them.
class Context {
 public:
  Context(std::span<Token> tokens, size_t at, Dialect dialect)
      : tokens_(tokens), at_(at), dialect_(dialect) {}

  Dialect dialect() const { return dialect_; }
  std::span<const Token> sentence() const { return tokens_; }
  Token& token(ptrdiff_t offset = 0) const { return tokens_[at_ + offset]; }
  const std::string& word() const { return token().word; }
  bool has(ptrdiff_t offset) const { return at_ + offset < tokens_.size(); }

  // The word so many places away, whatever comes between. Empty if there is none.
  std::string_view near(ptrdiff_t offset) const {
    return has(offset) ? std::string_view(token(offset).word) : "";
  }

  // The same, but empty if punctuation parts it from this one, or if a later word is read already.
  std::string_view beside(ptrdiff_t offset) const {
    if (!has(offset) || (offset > 0 && token(offset).is_read)) return "";
    for (ptrdiff_t i = offset < 0 ? offset : 0; i < (offset < 0 ? 0 : offset); ++i) {
      const bool is_open =
          token(i).trail.empty() || (token(i).is_abbreviated && token(i).trail == ".");
      if (!is_open || !token(i + 1).lead.empty()) return "";
    }
    return token(offset).word;
  }

  // Whether the word before is in a list of lower-case words, in any case.
  bool follows(std::string_view list) const {
    std::string before(beside(-1));
    for (char& c : before) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    return is_listed(before, list);
  }

  // Says the token if there is a reading, and tells whether there was.
  bool say(const Reading& reading) const {
    if (reading) token().say(*reading);
    return reading.has_value();
  }

 private:
  std::span<Token> tokens_;
  size_t at_;
  Dialect dialect_;
};

// Says a token that has a number in it, and any after it that complete the amount, date or time.
bool read_numeric(const Context& context);

// Reads a text that markup has named the kind of.
Reading read_as(std::string_view text, SayAs kind, std::string_view format, Dialect dialect);

// Says an amount, with its sign, range, unit or currency: "-4 °C", "$5-10", "USD 1.5 million".
bool read_quantity(const Context& context);

// A sign with spaces around it.
Reading read_sign(const Context& context);
// "2+2=4" or "p<0.05".
Reading read_formula(std::string_view word, Dialect dialect);
// The power in "mc²". After a longer word it marks a footnote, and is left out.
Reading read_raised(std::string_view word);
// Of the web or of mail.
Reading read_address(std::string_view word);

// Parts "Mon-Fri", "a.m.-5", "No.1" and "$5/$10". Empty for any other token.
std::vector<Token> words_run_together(const Token& token, std::span<const Token> before);

}  // namespace linnet::text::english
