#include "tasks/speech/text/markdown.h"

#include <algorithm>
#include <string>
#include <utility>

#include "base/unicode.h"
#include "tasks/speech/text/ipa.h"

namespace linnet::text {
namespace {

constexpr size_t kNone = std::u32string_view::npos;
constexpr std::u32string_view kBullets = U"-*+•◦▪▫‣⁃∙·●○■□–";
constexpr std::u32string_view kTicks = U"✅✓✔☑";
constexpr std::u32string_view kCrosses = U"❌✗✘✖✕❎";
constexpr std::u32string_view kCellBreaks[] = {U"<br>", U"<br/>", U"<br />"};
constexpr std::u32string_view kEscapable = U"`*_{}[]()#+-.!|<>~$&";

std::u32string characters_of(std::span<const Glyph> glyphs) {
  std::u32string text;
  for (const Glyph& glyph : glyphs) text += glyph.c;
  return text;
}

bool has_only(std::u32string_view text, std::u32string_view set) {
  return text.find_first_not_of(set) == kNone;
}

size_t skip(std::u32string_view text, size_t at, std::u32string_view set) {
  return std::min(text.find_first_not_of(set, at), text.size());
}

bool ends_line(char32_t c) { return c == kLineEnd || c == kBlockEnd; }

bool may_be_block_mark(char32_t c) {
  return is_digit(c) || is_one_of(c, kBullets) || is_one_of(c, U" >#_=|:~`.)[]xX");
}

// The cleaner has made it a space.
bool is_emoji(const Glyph& glyph) {
  return glyph.c == ' ' && glyph.original >= U'☀' && !is_space(glyph.original);
}

bool is_address(std::u32string_view target) {
  if (target.empty()) return false;
  const bool is_path = target.find('/') != kNone && target.find('.') < target.size() - 1;
  return is_path || is_one_of(target[0], U"/#") || target.find(U"://") != kNone;
}

}  // namespace

void Emphasis::add(const Glyph& glyph) {
  constexpr size_t kLongestRun = 8;
  const bool after_backslash = !run_.empty() && run_[0].c == '\\';
  if (after_backslash && (is_one_of(glyph.c, kEscapable) || glyph.c == kLineEnd)) {
    run_.clear();
    emit(glyph);
    return;
  }
  if (!run_.empty() && (glyph.c != run_[0].c || after_backslash)) end_run(glyph.c);
  if (!is_one_of(glyph.c, in_code_ ? U"`" : U"*_~`\\")) {
    emit(glyph);
  } else if (run_.size() < kLongestRun) {
    run_.push_back(glyph);
  }
}

void Emphasis::add_phonemes(std::span<const Glyph> ipa) {
  if (!run_.empty()) end_run('a');
  std::u32string phonemes = characters_of(ipa);
  std::ranges::replace_if(phonemes, is_blank, ' ');
  out_.add_given(ipa, "[[" + to_utf8(phonemes) + "]]", phonemes);
  previous_ = 'a';
}

void Emphasis::end_run(char32_t next) {
  if (is_text(next)) {
    for (Glyph& glyph : run_) {
      if (glyph.c == '`') glyph.c = '\'';
      emit(glyph);
    }
  } else if (run_[0].c == '`') {
    in_code_ = !in_code_;
  }
  run_.clear();
}

bool Emphasis::is_text(char32_t next) const {
  const bool in_word = is_letter_or_digit(previous_) && is_letter_or_digit(next);
  switch (run_[0].c) {
    case '`':
      return in_word && !in_code_ && run_.size() == 1 && is_lower_case(next);  // don`t
    case '_':
      return in_word;
    case '~':
      return run_.size() == 1;
    case '*':
      if (is_blank(previous_) && is_blank(next)) return run_.size() == 1;
      if ((is_digit(previous_) || previous_ == ')') && (is_digit(next) || next == '(')) return true;
      if (in_word && is_digit(next) && !is_caseless_letter(previous_)) return true;  // x**2
      return in_word && run_.size() == 1 && !is_caseless_letter(next);
    default:
      return true;
  }
}

void Emphasis::emit(const Glyph& glyph) {
  if (glyph.c == kBlockEnd) in_code_ = false;
  previous_ = glyph.c;
  out_.add(glyph);
}

void Brackets::add(const Glyph& glyph) {
  const char32_t last = std::exchange(last_, glyph.c);
  if (glyph.c == '`' && last != '`') {
    in_span_ = !in_span_ && last != '\\' && !is_letter_or_digit(last);
  }
  if (glyph.c == kBlockEnd) in_span_ = false;
  switch (state_) {
    case State::kText:
      return add_text(glyph);
    case State::kClosed:
      return add_after_close(glyph);
    case State::kDefinition:
      return add_to_definition(glyph);
    default:
      return add_to_target(glyph);
  }
}

void Brackets::add_text(const Glyph& glyph) {
  const bool is_escaped =
      in_fence_ || in_span_ || (held_.empty() ? previous_ : held_.back().c) == '\\';
  if (opens_.empty() && glyph.c != '[') release();
  held_.push_back(glyph);
  if (glyph.c == '[' && !is_escaped) opens_.push_back(held_.size() - 1);
  if (glyph.c == ']' && !is_escaped && !opens_.empty()) {
    open_ = opens_.back();
    close_ = held_.size() - 1;
    opens_.pop_back();
    state_ = State::kClosed;
  }
  // A "!" is held in case it starts an image.
  const bool is_settled = opens_.empty() && state_ == State::kText && glyph.c != '!';
  if (is_settled || glyph.c == kBlockEnd || held_.size() > kMaxHeld) release();
}

void Brackets::add_after_close(const Glyph& glyph) {
  state_ = State::kText;
  if (glyph.c == ']' && take_phonemes()) return;
  const char32_t before = before_label();
  const bool defines = glyph.c == ':' && ends_line(before);
  if (glyph.c == '(') {
    state_ = State::kTarget;
    depth_ = 1;
  } else if (is_note()) {
    held_.resize(open_);
    if (defines) return;
  } else if (defines) {
    state_ = State::kDefinition;
  } else if (glyph.c == '[' && !is_letter_or_digit(before) && before != ']') {
    state_ = State::kReference;
  }
  if (state_ == State::kText) return add_text(glyph);
  held_.push_back(glyph);
}

void Brackets::add_to_target(const Glyph& glyph) {
  if (state_ == State::kTarget && held_.back().c == ' ' && is_one_of(glyph.c, U"\"'")) {
    state_ = State::kTitle;
  }
  const bool is_full = held_.size() > 2 * kMaxHeld;
  const bool is_prose = state_ == State::kTarget ? is_blank(held_.back().c) : is_full;
  if (is_prose || glyph.c == kBlockEnd) {
    state_ = State::kText;
    return add_text(glyph);
  }
  if (glyph.c == '(') ++depth_;
  if (state_ == State::kReference ? glyph.c == ']' : glyph.c == ')' && --depth_ == 0) {
    return keep_label();
  }
  // A target may be a whole picture, of which there is no need to keep more.
  if (!is_full || is_blank(glyph.c)) held_.push_back(glyph);
}

// "[label]: https://example.com" is not for reading, but "[Ann]: Hello there" is.
void Brackets::add_to_definition(const Glyph& glyph) {
  bool fits = held_.size() < kMaxHeld;
  if (fits && is_blank(glyph.c)) {
    const std::u32string line = characters_of(std::span(held_).subspan(close_ + 2));
    const size_t start = skip(line, 0, U" ");
    const size_t end = std::min(line.find(' ', start), line.size());
    const size_t title = skip(line, end, U" ");
    const bool defines = is_address(std::u32string_view(line).substr(start, end - start)) &&
                         (title == line.size() || is_one_of(line[title], U"\"'("));
    if (defines && ends_line(glyph.c)) held_.resize(open_);
    fits = !ends_line(glyph.c) && (defines || start == line.size());
  }
  if (fits) return held_.push_back(glyph);
  state_ = State::kText;
  add_text(glyph);
}

bool Brackets::take_phonemes() {
  if (opens_.empty() || opens_.back() + 1 != open_) return false;
  std::span<const Glyph> inside = std::span(held_).subspan(open_ + 1, close_ - open_ - 1);
  while (!inside.empty() && is_blank(inside.front().c)) inside = inside.subspan(1);
  while (!inside.empty() && is_blank(inside.back().c)) inside = inside.first(inside.size() - 1);
  if (!looks_like_ipa(characters_of(inside))) return false;
  const std::vector<Glyph> ipa(inside.begin(), inside.end());
  held_.resize(opens_.back());
  release();
  out_.add_phonemes(ipa);
  previous_ = ']';
  return true;
}

// "[^1]", or the "[12]" that an encyclopaedia puts straight after a clause or a number.
bool Brackets::is_note() const {
  const std::u32string label =
      characters_of(std::span(held_).subspan(open_ + 1, close_ - open_ - 1));
  if (label.empty()) return false;
  if (label[0] == '^') return std::all_of(label.begin() + 1, label.end(), is_letter_or_digit);
  return std::ranges::all_of(label, is_digit) &&
         (is_one_of(before_label(), U".,;:!?\"%") || is_digit(before_label()));
}

char32_t Brackets::before_label() const { return open_ > 0 ? held_[open_ - 1].c : previous_; }

void Brackets::keep_label() {
  // In "Hello![a link](x)" the "!" belongs to the word.
  const char32_t before_mark = open_ > 1 ? held_[open_ - 2].c : previous_;
  const bool is_image = open_ > 0 && before_label() == '!' && !is_letter_or_digit(before_mark);
  held_.resize(close_);
  held_.erase(held_.begin() + open_ - (is_image ? 1 : 0), held_.begin() + open_ + 1);
  state_ = State::kText;
  if (opens_.empty()) release();
}

void Brackets::release() {
  for (const Glyph& glyph : held_) out_.add(glyph);
  if (!held_.empty()) previous_ = held_.back().c;
  held_.clear();
  opens_.clear();
  state_ = State::kText;
}

void Brackets::pause() {
  if (held_.size() < 2 || !is_blank(held_.back().c)) return;
  if (held_.back().c == kLineEnd || is_one_of(held_[held_.size() - 2].c, U".?!")) release();
}

void Blocks::add(const Glyph& glyph) {
  if (line_ == Line::kUnknown) {
    if (may_be_block_mark(glyph.c) && held_.size() < kMaxPrefix) return held_.push_back(glyph);
    start_line(/*is_whole=*/ends_line(glyph.c));
  }
  if (!ends_line(glyph.c)) return add_to_line(glyph);
  end_line();
  if (glyph.c == kBlockEnd) emit(kBlockEnd);
}

// A whole sentence may look like marks so far, as "3.5. " does.
void Blocks::pause() {
  if (line_ == Line::kUnknown && characters_of(held_).ends_with(U". ")) {
    start_line(/*is_whole=*/false);
  }
}

void Blocks::finish() {
  add({kBlockEnd, 0, {}});
  fence_ = 0;
  after_item_ = in_table_ = in_quote_ = false;
}

void Blocks::start_line(bool is_whole) {
  const std::vector<Glyph> glyphs = std::exchange(held_, {});
  const std::u32string prefix = characters_of(glyphs);
  size_t at = skip(prefix, 0, U" >");
  // In ">5 kg" the mark is a sign.
  if (at > 0 && at < prefix.size() && prefix[at - 1] == '>' &&
      (is_digit(prefix[at]) || prefix[at] == '=')) {
    --at;
  }
  const std::u32string_view rest = std::u32string_view(prefix).substr(at);
  const bool is_fence = rest.starts_with(U"```") || rest.starts_with(U"~~~");
  if (is_fence && (fence_ == 0 || (fence_ == rest[0] && is_whole))) {
    // A long row of tildes underlines a heading.
    fence_ = fence_ == 0 && !rest.starts_with(U"~~~~~") ? rest[0] : 0;
    line_ = Line::kFence;
  } else if (is_whole && has_only(rest, U" -*_=|:+~#")) {
    in_table_ = rest.find('|') != kNone || (in_table_ && !rest.empty());
    line_ = Line::kSkipped;
  } else if (fence_ != 0) {
    line_ = Line::kCode;
  } else {
    const bool is_quote = prefix.find('>') < at;
    if (is_quote && !in_quote_) emit(kBlockEnd);
    in_quote_ = is_quote;
    line_ = in_table_ || rest.starts_with('|') ? Line::kRow : Line::kText;
    at = read_markers(prefix, at);
    // An emoji serves as a bullet.
    if (!glyphs.empty() && is_emoji(glyphs[0])) emit(kBlockEnd);
  }
  starts_bold_ = rest.find(U"**") != kNone;
  stars_ = 0;
  out_.set_fenced(line_ == Line::kCode);
  for (const Glyph& glyph : std::span(glyphs).subspan(at)) add_to_line(glyph);
}

// Returns where the line's text starts. An item's number is part of that.
size_t Blocks::read_markers(std::u32string_view prefix, size_t at) {
  constexpr size_t kDeepestHeading = 6;
  const size_t start = at;
  while (at + 1 < prefix.size() && is_one_of(prefix[at], kBullets) && prefix[at + 1] == ' ') {
    at = skip(prefix, at + 1, U" >");
  }
  if (prefix.substr(at).starts_with(U'•')) ++at;
  const std::u32string_view rest = prefix.substr(at);
  const int number = item_number(rest);
  const bool is_item = at > start || number > 0;
  if (number > 0) last_number_ = number;
  const size_t hashes = skip(rest, 0, U"#");
  if (hashes > 0 && hashes <= kDeepestHeading && rest.substr(hashes).starts_with(' ')) {
    line_ = Line::kHeading;
    at += hashes;
  }
  const std::u32string_view box = rest.substr(0, 4);
  if (is_item && (box == U"[ ] " || box == U"[x] " || box == U"[X] ")) at += box.size();
  if (is_item || line_ != Line::kText) emit(kBlockEnd);
  after_item_ = is_item;
  return at;
}

// 0 if the line is no numbered item. A wrapped line too may start with a number and a dot.
int Blocks::item_number(std::u32string_view rest) const {
  const size_t digits = skip(rest, 0, U"0123456789");
  const std::u32string_view after = rest.substr(digits, 2);
  if (digits == 0 || digits > 3 || (after != U". " && after != U") ")) return 0;
  const int number = std::stoi(to_utf8(rest.substr(0, digits)));
  const bool is_due = number == 1 || number == last_number_ + 1;
  return is_due || after_item_ || is_one_of(last_, U".:?!") ? number : 0;
}

void Blocks::add_to_line(const Glyph& glyph) {
  if (line_ == Line::kSkipped) return;
  if (line_ == Line::kFence) return add_to_fence(glyph);
  if (line_ == Line::kRow) return add_to_row(glyph);
  if (line_ == Line::kHeading) {
    const bool may_close = glyph.c == ' ' || (glyph.c == '#' && !held_.empty());
    if (may_close && held_.size() < kMaxPrefix) return held_.push_back(glyph);
    release();
  }
  if (glyph.c != ' ') last_ = glyph.c;
  if (glyph.c == '*') ++stars_;
  out_.add(glyph);
}

void Blocks::add_to_row(const Glyph& glyph) {
  const bool ends_cell = glyph.c == '|' && last_ != '\\';
  if (glyph.c != ' ') last_ = glyph.c;
  if (ends_cell) return end_cell();
  if (is_one_of(glyph.original, kTicks)) verdict_ = {U'✅', glyph.original, glyph.source};
  if (is_one_of(glyph.original, kCrosses)) verdict_ = {U'❌', glyph.original, glyph.source};
  cell_has_text_ |= glyph.c != ' ';
  // Markdown has no other way than HTML's to break a line in a cell.
  held_.push_back(glyph);
  const std::u32string text = characters_of(held_);
  if (std::ranges::count(kCellBreaks, text) > 0) {
    held_.clear();
    emit(kCellEnd);
  } else if (std::ranges::none_of(kCellBreaks, [&](auto tag) { return tag.starts_with(text); })) {
    release();
  }
}

// A tick or a cross is more than an ornament when it is all that a cell says.
void Blocks::end_cell() {
  release();
  if (verdict_ && !cell_has_text_) out_.add(*verdict_);
  verdict_.reset();
  cell_has_text_ = false;
  emit(kCellEnd);
}

void Blocks::release() {
  for (const Glyph& held : std::exchange(held_, {})) out_.add(held);
}

// A fence names a language at most. A line that goes on, as "```a b``` c" does, is text.
void Blocks::add_to_fence(const Glyph& glyph) {
  constexpr size_t kLongestFence = 60;
  const bool closes = !held_.empty() && glyph.c == held_[0].c && held_.back().c != glyph.c;
  held_.push_back(glyph);
  if (!closes && held_.size() < kLongestFence) return;
  if (!closes && has_only(characters_of(held_), U"`~ ")) return held_.pop_back();
  fence_ = 0;
  line_ = Line::kText;
  release();
}

void Blocks::end_line() {
  if (line_ == Line::kRow) end_cell();
  // A line that is all in bold serves as a heading.
  if (line_ == Line::kText && starts_bold_ && stars_ == 4 && last_ == '*') line_ = Line::kHeading;
  emit(line_ == Line::kText ? kLineEnd : kBlockEnd);
  if (line_ != Line::kText) last_ = '.';
  line_ = Line::kUnknown;
  held_.clear();
}

}  // namespace linnet::text
