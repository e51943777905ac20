#include "tasks/speech/text/cleaner.h"

#include <utility>

#include "base/unicode.h"

namespace linnet::text {
namespace {

constexpr char32_t kSoftHyphen = 0xAD;
constexpr char32_t kJoiner = 0x200D;
constexpr std::u32string_view kParagraphBreaks = U"\f\u2029";

constexpr bool is_between(char32_t c, char32_t first, char32_t last) {
  return c >= first && c <= last;
}

// The soft hyphen, zero-width space, word joiner, byte order mark, the marks of direction, and what
// selects a form of an emoji.
bool is_invisible(char32_t c) {
  return is_one_of(c, U"\u00AD\u200B\u2060\uFEFF\u200E\u200F\u20E3\uFFFC") ||
         is_between(c, 0x202A, 0x202E) || is_between(c, 0x2066, 0x2069) ||
         is_between(c, 0xFE00, 0xFE0F) || is_between(c, 0xE0000, 0xE01EF);
}

// Emoji, dingbats and the lines of boxes, whose names espeak-ng would recite.
bool is_picture(char32_t c) {
  return is_between(c, 0x1F000, 0x1FAFF) || is_between(c, 0x2500, 0x259F) ||
         (is_between(c, 0x2600, 0x27BF) && !is_one_of(c, U"♭♮♯")) ||
         is_between(c, 0x2B00, 0x2BFF) || is_between(c, 0x23E9, 0x23FF) ||
         is_between(c, 0xE000, 0xF8FF) || is_one_of(c, U"⌚⌛▶◀ℹ™®\uFFFD");
}

// Ligatures, Roman numerals, and wide or "mathematical" letters and digits.
bool is_styled(char32_t c) {
  return is_between(c, 0xFB00, 0xFB06) || is_between(c, 0x2160, 0x217F) ||
         is_between(c, 0x1D400, 0x1D7FF) || is_one_of(c, U"℃℉") ||
         (is_between(c, 0xFF10, 0xFF5A) && is_letter_or_digit(c));
}

char32_t plain_form(char32_t c) {
  if (is_one_of(c, kLineBreaks)) return kLineEnd;
  if (is_one_of(c, kParagraphBreaks)) return kBlockEnd;
  // Control characters count as spaces, which also keeps espeak-ng's commands out.
  if (is_space(c) || is_picture(c)) return ' ';
  if (is_one_of(c, U"‘’‚")) return '\'';
  if (is_one_of(c, U"“”„")) return '"';
  if (is_one_of(c, U"\u2010\u2011")) return '-';  // the hyphens of typesetters
  return c;
}

}  // namespace

std::span<const Glyph> Cleaner::add(char32_t c, TextRange source) {
  const char32_t previous = std::exchange(previous_, c);
  const TextRange previous_source = std::exchange(previous_source_, source);
  glyphs_.clear();
  if (is_terminal_code(c) || (c == '\n' && previous == '\r')) return {};
  if (c >= ' ' && c <= '~') {
    glyphs_.push_back({c, c, source});
    return glyphs_;
  }
  if (is_invisible(c) || (c == kJoiner && (is_picture(previous) || is_invisible(previous))))
    return {};
  if (previous == kSoftHyphen && is_one_of(c, kLineBreaks))
    glyphs_.push_back({'-', 0, previous_source});
  char32_t original = c;
  for (const char32_t plain :
       is_styled(c) ? compatible({&c, 1}) : std::u32string(1, plain_form(c))) {
    glyphs_.push_back({plain, std::exchange(original, 0), source});
  }
  return glyphs_;
}

// Programs that colour their output write ESC [ and then parameters up to a letter.
bool Cleaner::is_terminal_code(char32_t c) {
  const Escape before = std::exchange(escape_, Escape::kOutside);
  const bool in_sequence = before == Escape::kInside && c >= ' ' && c <= '~';
  if (c == U'\x1B') escape_ = Escape::kStarted;
  if (before == Escape::kStarted && c == '[') escape_ = Escape::kInside;
  if (in_sequence && c < '@') escape_ = Escape::kInside;
  return in_sequence || escape_ != Escape::kOutside;
}

std::u32string tidied(std::u32string_view text) {
  std::u32string plain;
  Cleaner cleaner;
  for (const char32_t c : text) {
    for (const Glyph& glyph : cleaner.add(c, {})) {
      if (!is_blank(glyph.c)) {
        plain += glyph.c;
      } else if (!plain.empty() && plain.back() != ' ') {
        plain += ' ';
      }
    }
  }
  if (plain.ends_with(' ')) plain.pop_back();
  return composed(plain);
}

}  // namespace linnet::text
