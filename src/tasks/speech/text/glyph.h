#pragma once

#include <string_view>

#include "tasks/speech/passage.h"

namespace linnet::text {

// A character on its way through the front end, which remembers where it came from.
struct Glyph {
  char32_t c = 0;         // in its plain form
  char32_t original = 0;  // 0 if it is not part of what was written
  TextRange source;
};

// The text's own control characters have become spaces, so these are free to carry its structure.
inline constexpr char32_t kLineEnd = '\n';
inline constexpr char32_t kBlockEnd = '\f';  // of a paragraph, heading, list item or table row
inline constexpr char32_t kCellEnd = '\t';

constexpr bool is_blank(char32_t c) { return c <= ' '; }
constexpr bool is_digit(char32_t c) { return c >= '0' && c <= '9'; }

constexpr bool is_one_of(char32_t c, std::u32string_view set) {
  return set.find(c) != std::u32string_view::npos;
}

// `list` has single spaces between its words.
constexpr bool is_listed(std::string_view word, std::string_view list) {
  if (word.empty()) return false;
  for (size_t at = list.find(word); at != std::string_view::npos; at = list.find(word, at + 1)) {
    const size_t end = at + word.size();
    if ((at == 0 || list[at - 1] == ' ') && (end == list.size() || list[end] == ' ')) return true;
  }
  return false;
}

}  // namespace linnet::text
