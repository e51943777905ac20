#include "tasks/speech/song/written_lyrics.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/text_table.h"
#include "base/unicode.h"
#include "tasks/speech/song/notation.h"

namespace linnet::notation {
namespace {

using Role = Note::Role;

constexpr std::u32string_view kHyphens = U"-\u2010\u2011";
constexpr std::u32string_view kDashes = U"–—";
constexpr std::u32string_view kTies = U"~‿";
constexpr std::u32string_view kInvisible = U"\uFEFF\u00AD\u200B\u2060";
constexpr std::u32string_view kPauses = U",.;:!?…";

bool is_among(char32_t c, std::u32string_view set) {
  return set.find(c) != std::u32string_view::npos;
}

class Splitter {
 public:
  std::vector<Syllable> split(std::u32string_view text) && {
    const size_t last_close = text.rfind(U"]]");
    for (size_t at = 0; at < text.size(); ++at) {
      if (text.substr(at).starts_with(U"[[") && last_close < text.size() && at < last_close) {
        const size_t last = text.find(U"]]", at) + 1;
        piece_ += text.substr(at, last + 1 - at);
        at = last;
      } else {
        add(text[at]);
      }
    }
    end_piece();
    return std::move(syllables_);
  }

 private:
  void add(char32_t c) {
    if (is_among(c, kInvisible)) return;
    if (is_space(c) || is_among(c, kDashes)) {
      end_piece();
      is_unspaced_ = false;
    } else if (is_among(c, kHyphens)) {
      end_piece();
      has_hyphen_ = true;
    } else if (is_among(c, kTies)) {
      end_piece();
      has_tie_ = true;
    } else if (c == '_') {
      end_piece();
      push({});
    } else {
      piece_ += c;
    }
  }

  void end_piece() {
    std::u32string piece = std::exchange(piece_, {});
    if (piece != U"&" && std::ranges::none_of(piece, is_letter_or_digit)) {
      std::erase_if(piece, [](char32_t c) { return !is_among(c, kPauses); });
      if (last_text_) syllables_[*last_text_].text += to_utf8(piece);
      return;
    }
    if (has_tie_ && last_text_ && *last_text_ + 1 == syllables_.size()) {
      syllables_.back().text += ' ' + to_utf8(piece);
      ++syllables_.back().elisions;
    } else {
      const bool goes_on = last_text_ && (has_hyphen_ || is_unspaced_);
      last_text_ = syllables_.size();
      push({goes_on ? Role::kStartsSyllable : Role::kStartsWord, to_utf8(piece)});
    }
    has_hyphen_ = false;
    has_tie_ = false;
    is_unspaced_ = true;
  }

  void push(Syllable syllable) {
    if (syllables_.size() == Score::kMaxNotes) {
      refuse("the lyrics have over {} syllables, the limit", Score::kMaxNotes);
    }
    syllables_.push_back(std::move(syllable));
  }

  std::vector<Syllable> syllables_;
  std::u32string piece_;
  std::optional<size_t> last_text_;  // the last syllable that is no hold; what follows is since it
  bool has_hyphen_ = false;
  bool has_tie_ = false;
  bool is_unspaced_ = false;
};

}  // namespace

std::vector<Syllable> split_lyrics(std::string_view lyrics) {
  if (lyrics.size() > Score::kMaxLyricsBytes) {
    refuse("the lyrics have over {}, the limit", bytes_text(Score::kMaxLyricsBytes));
  }
  if (!is_utf8(lyrics)) refuse("the lyrics are not UTF-8; save them in that encoding");
  return Splitter().split(composed(from_utf8(lyrics)));
}

std::string joined_text(std::span<const Syllable> syllables) {
  std::string text;
  for (const Syllable& syllable : syllables) {
    if (syllable.role == Role::kStartsWord && !text.empty()) text += ' ';
    text += syllable.text;
  }
  return text;
}

}  // namespace linnet::notation
