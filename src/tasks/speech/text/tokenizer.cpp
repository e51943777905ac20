#include "tasks/speech/text/tokenizer.h"

#include <algorithm>
#include <utility>

#include "base/unicode.h"
#include "tasks/speech/text_splitter.h"

namespace linnet::text {
namespace {

constexpr std::u32string_view kOpeners = U"\"'([{«»‹¿¡「『（《…";
constexpr std::u32string_view kClosers = U"\"')]}»«›」』）》";
constexpr std::u32string_view kStops = U".?!।॥؟۔።";
constexpr std::u32string_view kClauseMarks = U",:;،؛，、：；";
constexpr std::u32string_view kUnspacedStops = U"。！？";
constexpr std::u32string_view kUnspacedBreaks = U"…—，、：；";

bool is_trailing(char32_t c) {
  if (c < 0x80) return is_one_of(c, U"\"')]}.?!,:;");
  return is_one_of(c, kClosers) || is_one_of(c, kStops) || is_one_of(c, kClauseMarks) ||
         is_one_of(c, kUnspacedStops) || is_one_of(c, kUnspacedBreaks);
}

bool ends_with(std::span<const Glyph> glyphs, std::u32string_view end) {
  return glyphs.size() >= end.size() &&
         std::ranges::equal(glyphs.last(end.size()), end, {}, &Glyph::c);
}

// The punctuation after a token, without the quotes and brackets at its end.
std::span<const Glyph> marks_of(const Token& token) {
  std::span<const Glyph> marks = std::span(token.glyphs).subspan(token.end);
  while (!marks.empty() && is_one_of(marks.back().c, kClosers)) {
    marks = marks.first(marks.size() - 1);
  }
  return marks;
}

Token token_of(std::vector<Glyph> glyphs) {
  size_t end = glyphs.size();
  while (end > 0 && is_trailing(glyphs[end - 1].c)) --end;
  size_t begin = 0;
  while (begin < end && is_one_of(glyphs[begin].c, kOpeners)) ++begin;
  // Two hyphens after a word are a typist's dash.
  if (end > begin + 2 && ends_with(std::span(glyphs).first(end), U"--") &&
      glyphs[end - 3].c != '-') {
    end -= 2;
    glyphs[end].c = U'—';
    glyphs[end + 1].c = 0;
    while (end > begin && is_trailing(glyphs[end - 1].c)) --end;
  }
  // The bracket of "f(x)" is part of the word.
  const auto has = [&](char32_t c) {
    return std::any_of(glyphs.begin() + begin, glyphs.begin() + end,
                       [&](const Glyph& glyph) { return glyph.c == c; });
  };
  if (end < glyphs.size() && glyphs[end].c == ')' && has('(') && !has(')')) ++end;
  if (begin == end) begin = end = 0;
  return {std::move(glyphs), begin, end};
}

}  // namespace

std::string plain_text(std::span<const Glyph> glyphs) {
  constexpr char32_t kFirstCombining = 0x300;
  std::u32string text;
  bool is_composed = true;
  for (const Glyph& glyph : glyphs) {
    if (glyph.c != 0) text += glyph.c;
    is_composed &= glyph.c < kFirstCombining;
  }
  return to_utf8(is_composed ? text : composed(text));
}

std::string written_text(std::span<const Glyph> glyphs) {
  std::u32string text;
  for (const Glyph& glyph : glyphs) {
    if (glyph.original != 0) text += glyph.original;
  }
  return to_utf8(text);
}

Token::Token(std::vector<Glyph> all, size_t first, size_t last)
    : glyphs(std::move(all)),
      begin(first),
      end(last),
      lead(plain_text(std::span(glyphs).first(begin))),
      word(plain_text(std::span(glyphs).subspan(begin, end - begin))),
      trail(plain_text(std::span(glyphs).subspan(end))),
      said(word) {}

bool Token::has_stop() const {
  const std::span<const Glyph> marks = marks_of(*this);
  return !marks.empty() && is_one_of(marks.back().c, kStops) && !ends_with(marks, U"..");
}

bool Token::has_clause_mark() const {
  const std::span<const Glyph> marks = marks_of(*this);
  return !marks.empty() && is_one_of(marks.back().c, kClauseMarks);
}

void Token::absorb(const Token& next) {
  end = glyphs.size() + next.end;
  glyphs.insert(glyphs.end(), next.glyphs.begin(), next.glyphs.end());
  word = plain_text(std::span(glyphs).subspan(begin, end - begin));
  trail = next.trail;
  said = word;
}

Token Token::part(size_t first, size_t word_end, size_t last) const {
  Token result({glyphs.begin() + first, glyphs.begin() + last}, first == 0 ? begin : 0,
               word_end - first);
  if (first == 0) {
    result.cues = cues;
    result.starts_sentence = starts_sentence;
    result.line_before = line_before;
  }
  if (last == glyphs.size()) result.trail = trail;
  return result;
}

void Tokenizer::add(const Glyph& glyph) {
  if (is_blank(glyph.c)) return add_blank(glyph.c);
  if (breaks_before(glyph.c)) end_token();
  if (lead_ == glyphs_.size()) {
    if (is_one_of(glyph.c, kOpeners)) {
      ++lead_;
    } else {
      out_.foresee(glyph.c);
    }
  }
  glyphs_.push_back(glyph);
  if (is_combining_mark(glyph.c)) return;
  ++column_;
  // Some scripts without case put no spaces between words.
  run_ = is_letter_or_digit(glyph.c) && !is_caseless_letter(glyph.c) ? run_ + 1 : 0;
  if (is_one_of(glyph.c, kUnspacedStops)) {
    end_token();
    out_.end_sentence();
  }
}

void Tokenizer::add_blank(char32_t c) {
  end_token();
  if (c == kBlockEnd) {
    out_.end_block();
    column_ = line_before_ = 0;
  } else if (c == kLineEnd) {
    line_before_ = std::max<size_t>(std::exchange(column_, 0), 1);
  } else if (c == kCellEnd) {
    out_.end_cell();
  } else if (column_ > 0) {
    ++column_;
  }
}

bool Tokenizer::breaks_before(char32_t c) const {
  // An accent stays with its letter, unless there are absurdly many.
  if (is_combining_mark(c) && !given_) return glyphs_.size() >= 2 * TextSplitter::kMaxPassage;
  if (glyphs_.size() >= (given_ ? given_->end : 0) + TextSplitter::kMaxPassage) return true;
  if (glyphs_.size() == lead_ || is_trailing(c)) return false;
  if (given_) return !(c == 's' && glyphs_.size() == given_->end + 1 && glyphs_.back().c == '\'');
  if (run_ >= TextSplitter::kMaxRun || is_one_of(glyphs_.back().c, kUnspacedBreaks)) return true;
  const bool after_dash = glyphs_.size() > lead_ + 2 && ends_with(glyphs_, U"--") &&
                          !is_one_of(glyphs_[glyphs_.size() - 3].c, U"-<!") && !is_digit(c) &&
                          is_letter_or_digit(c);
  return after_dash || ends_with(glyphs_, U"...");
}

void Tokenizer::end_token() {
  if (glyphs_.empty()) return;
  Token token;
  if (given_) {
    const size_t after = given_->end + 1;
    const bool is_possessive = after < glyphs_.size() && glyphs_[after].c == 's';
    token = Token(std::move(glyphs_), lead_, is_possessive ? after + 1 : given_->end);
    token.say(std::move(given_->said));
    token.phonemes = std::move(given_->phonemes);
    if (is_possessive) make_possessive(token);
  } else {
    token = token_of(std::move(glyphs_));
  }
  glyphs_.clear();
  given_.reset();
  lead_ = run_ = 0;
  if (!token.word.empty()) token.line_before = std::exchange(line_before_, 0);
  out_.add(std::move(token));
}

void Tokenizer::add_given(std::span<const Glyph> word, std::string said, std::u32string phonemes) {
  if (lead_ < glyphs_.size()) end_token();
  out_.foresee(word.front().c);
  glyphs_.insert(glyphs_.end(), word.begin(), word.end());
  column_ += word.size();
  given_ = {glyphs_.size(), std::move(said), std::move(phonemes)};
}

void Tokenizer::add_cue(Cue cue) {
  if (lead_ < glyphs_.size()) end_token();
  out_.add_cue(std::move(cue));
}

void Tokenizer::pause() {
  if (glyphs_.empty()) out_.pause(/*after_line=*/line_before_ > 0);
}

std::vector<Token> tokens_of(std::u32string_view text) {
  std::vector<Token> tokens;
  std::vector<Glyph> glyphs;
  for (const char32_t c : std::u32string(text) + U' ') {
    if (!is_blank(c)) {
      glyphs.push_back({c, c, {}});
    } else if (!glyphs.empty()) {
      tokens.push_back(token_of(std::exchange(glyphs, {})));
    }
  }
  return tokens;
}

std::vector<Token> parts_of(const Token& token) {
  std::vector<Token> parts;
  size_t start = 0;
  for (size_t i = token.begin + 1; i + 1 < token.end; ++i) {
    if (token.glyphs[i].c != '-' || i == start) continue;
    parts.push_back(token.part(start, i, i + 1));
    parts.back().trail.clear();
    start = i + 1;
  }
  parts.push_back(token.part(start, token.end, token.glyphs.size()));
  return parts;
}

void make_possessive(Token& token) {
  token.said += "'s";
  if (token.phonemes.empty()) return;
  const char32_t last = token.phonemes.back();
  token.phonemes += is_one_of(last, U"szʃʒʧʤ") ? U"ɪz" : is_one_of(last, U"ptkfθ") ? U"s" : U"z";
}

}  // namespace linnet::text
