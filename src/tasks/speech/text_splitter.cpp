#include "tasks/speech/text_splitter.h"

#include <algorithm>
#include <utility>

#include "base/unicode.h"

namespace linnet {
namespace {

// Soft hyphen, zero-width space, word joiner, byte order mark, and the marks of direction.
constexpr std::u32string_view kInvisible = U"\u00AD\u200B\u2060\uFEFF\u200E\u200F";
constexpr std::u32string_view kLineBreaks = U"\n\r\u0085\u2028";
constexpr std::u32string_view kParagraphBreaks = U"\f\u2029";
constexpr std::u32string_view kSentenceMarks = U".?!";
constexpr std::u32string_view kUnspacedSentenceMarks = U"。！？";

bool is_one_of(char32_t c, std::u32string_view set) {
  return set.find(c) != std::u32string_view::npos;
}

char32_t plain_form(char32_t c) {
  if (is_one_of(c, U"‘’")) return '\'';
  if (is_one_of(c, U"“”„")) return '"';
  if (is_one_of(c, U"\u2010\u2011")) return '-';  // the hyphens of typesetters
  return c;
}

// A full stop after a capital or a digit may mark an initial or an ordinal.
bool ends_plainly(std::u32string_view text) {
  text = text.substr(0, text.find_last_not_of(U"\"')") + 1);
  if (text.size() < 2 || !is_one_of(text.back(), kSentenceMarks)) return false;
  const char32_t before = text[text.size() - 2];
  return is_lower_case(before) || is_caseless_letter(before) || is_combining_mark(before);
}

}  // namespace

void TextSplitter::add(std::u32string_view text) {
  for (const char32_t c : text) {
    const bool second_half = c == '\n' && after_carriage_return_;
    after_carriage_return_ = c == '\r';
    if (is_terminal_code(c) || second_half || is_one_of(c, kInvisible)) continue;
    // Control characters count as spaces, which also keeps espeak-ng's commands out.
    if (!is_space(c)) {
      add_visible(plain_form(c));
      continue;
    }
    word_length_ = 0;
    if (is_one_of(c, kLineBreaks)) line_breaks_ = std::min(line_breaks_ + 1, 2);
    if (line_breaks_ == 2 || is_one_of(c, kParagraphBreaks)) cut(/*ends_sentence=*/true);
  }
}

// Programs that colour their output write ESC [ and then parameters up to a letter.
bool TextSplitter::is_terminal_code(char32_t c) {
  const Escape before = std::exchange(escape_, Escape::kOutside);
  const bool in_sequence = before == Escape::kInside && c >= ' ' && c <= '~';
  if (c == U'\x1B') escape_ = Escape::kStarted;
  if (before == Escape::kStarted && c == '[') escape_ = Escape::kInside;
  if (in_sequence && c < '@') escape_ = Escape::kInside;
  return in_sequence || escape_ != Escape::kOutside;
}

void TextSplitter::add_visible(char32_t c) {
  // An accent stays with its letter, unless there are absurdly many.
  if (is_combining_mark(c) && word_length_ > 0 && text_.size() < 3 * kMaxPassage) {
    text_ += c;
    return;
  }
  if (word_length_ == 0 || word_length_ == kMaxPassage || run_length_ == kMaxRun) start_word(c);
  // Some scripts without case put no spaces between words.
  run_length_ = is_letter_or_digit(c) && !is_caseless_letter(c) ? run_length_ + 1 : 0;
  text_ += c;
  ++passage_length_;
  ++word_length_;
  if (is_one_of(c, kUnspacedSentenceMarks)) cut(/*ends_sentence=*/true);
}

void TextSplitter::start_word(char32_t first) {
  const bool may_start_sentence = is_upper_case(first) || is_caseless_letter(first);
  if (may_start_sentence && ends_plainly(text_)) cut(/*ends_sentence=*/true);
  const bool ends_clause = cuts_clauses_ && !text_.empty() && is_one_of(text_.back(), U",:;");
  if (ends_clause || passage_length_ >= kMaxPassage) cut(/*ends_sentence=*/false);
  if (!text_.empty()) {
    text_ += ' ';
    ++passage_length_;
  }
  word_length_ = 0;
  run_length_ = 0;
  line_breaks_ = 0;
}

void TextSplitter::pause() {
  if (line_breaks_ > 0 || (word_length_ == 0 && ends_plainly(text_))) cut(/*ends_sentence=*/true);
}

void TextSplitter::finish() { cut(/*ends_sentence=*/true); }

void TextSplitter::cut(bool ends_sentence) {
  if (std::ranges::any_of(text_, is_letter_or_digit)) {
    ready_.push_back({composed(text_), ends_sentence});
    inside_sentence_ = !ends_sentence;
  } else if (inside_sentence_ && ends_sentence) {
    ready_.push_back({composed(text_), true});
    inside_sentence_ = false;
  }
  text_.clear();
  passage_length_ = 0;
  word_length_ = 0;
}

std::optional<Passage> TextSplitter::next() {
  if (ready_.empty()) return std::nullopt;
  Passage passage = std::move(ready_.front());
  ready_.pop_front();
  return passage;
}

std::vector<Passage> passages_of_phonemes(std::u32string_view phonemes) {
  std::vector<Passage> passages;
  std::u32string sentence;
  const auto cut = [&](bool ends_sentence) {
    passages.push_back({std::exchange(sentence, {}), ends_sentence, /*is_phonemes=*/true});
  };
  for (const char32_t c : phonemes) {
    if (!is_space(c)) {
      sentence += c;
    } else if (sentence.empty()) {
      continue;
    } else if (is_one_of(c, kLineBreaks) || is_one_of(sentence.back(), kSentenceMarks)) {
      cut(/*ends_sentence=*/true);
    } else if (sentence.size() >= TextSplitter::kMaxPassage) {
      cut(/*ends_sentence=*/false);
    } else if (sentence.back() != ' ') {
      sentence += ' ';
    }
  }
  cut(/*ends_sentence=*/true);
  return passages;
}

}  // namespace linnet
