// A small font of dots, so that labels need no font file.
#pragma once

#include <string>
#include <string_view>

namespace linnet::image::font {

inline constexpr int kWidth = 5;
inline constexpr int kAdvance = kWidth + 1;
inline constexpr int kCapitalHeight = 7;
inline constexpr int kHeight = 9;  // with the descenders

// One for each character. Accents are dropped, and all else outside ASCII is an empty box.
std::string glyphs_of(std::string_view text);

bool has_dot(char glyph, int row, int column);

}  // namespace linnet::image::font
