#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tasks/speech/text/glyph.h"

namespace linnet::text {

inline constexpr std::u32string_view kLineBreaks = U"\n\r\u0085\u2028";

// Gives characters their plain forms, and drops those that a reader does not see or say.
class Cleaner {
 public:
  // What `c` becomes. It is valid until the next call.
  std::span<const Glyph> add(char32_t c, TextRange source);

 private:
  enum class Escape : uint8_t { kOutside, kStarted, kInside };

  bool is_terminal_code(char32_t c);

  std::vector<Glyph> glyphs_;
  Escape escape_ = Escape::kOutside;
  char32_t previous_ = 0;
  TextRange previous_source_;
};

// Plain and composed, with single spaces between words.
std::u32string tidied(std::u32string_view text);

}  // namespace linnet::text
