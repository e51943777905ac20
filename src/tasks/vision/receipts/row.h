// A line in the form that the rules read.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "tasks/vision/ocr/page.h"

namespace linnet::vision {

// Stand-ins, so that each letter is one byte.
inline constexpr char kEuro = '\x01';
inline constexpr char kPound = '\x02';
inline constexpr char kYen = '\x03';
inline constexpr char kRupee = '\x04';
inline constexpr char kOtherLetter = '\x05';
inline constexpr char kDateMark = '\x06';  // 年 or 月

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_capital(char c) { return c >= 'A' && c <= 'Z'; }
inline bool is_blank(char c) { return c == ' ' || c == '\t'; }
inline bool is_currency_sign(char c) { return c == '$' || (c >= kEuro && c <= kRupee); }
inline bool is_one_of(char c, std::string_view set) {
  return set.find(c) != std::string_view::npos;
}

struct Span {
  size_t begin = 0;
  size_t end = 0;

  size_t size() const { return end - begin; }
};

class Row {
 public:
  explicit Row(const Line& line);

  // A byte for each letter: in capitals, without accents, and with O and I as digits among digits.
  // A tab parts two cells.
  const std::string& text() const { return text_; }
  std::string_view text(Span span) const {
    return std::string_view(text_).substr(span.begin, span.size());
  }
  // Zero outside the text, also just before it.
  char operator[](size_t index) const { return index < text_.size() ? text_[index] : '\0'; }
  Span whole() const { return {0, text_.size()}; }

  size_t skip_blanks(size_t index) const;
  size_t skip_blanks_back(size_t index) const;  // to just after what precedes them
  Span digits_from(size_t index) const;

  const std::vector<Span>& words() const { return words_; }  // runs of capitals
  bool has_word(std::string_view words) const;               // any of these, which spaces part
  // Whatever the spaces. A `|` parts alternatives.
  bool mentions(std::string_view phrases) const;

  std::u32string other_letters() const;  // those that kOtherLetter stands for

  Excerpt excerpt(Span span) const;  // as it was read
  float height() const { return height_; }

 private:
  std::vector<Letter> letters_;
  std::string text_;
  std::string squeezed_;  // without blanks
  std::vector<Span> words_;
  float height_ = 0;
};

// The parts of a list that has `mark` between them.
std::vector<std::string_view> split(std::string_view list, char mark);

}  // namespace linnet::vision
