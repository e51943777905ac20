#include "tasks/vision/receipts/row.h"

#include <algorithm>

#include "base/unicode.h"

namespace linnet::vision {
namespace {

char folded(char32_t c) {
  constexpr std::u32string_view kSpecial = U"€£¥₹×’。、·–—−ØøŁłßÆæ";
  constexpr std::string_view kPlain = "\x01\x02\x03\x04X'.,.---OOLLSAA";
  static_assert(kSpecial.size() == kPlain.size() && kPlain[0] == kEuro && kPlain[3] == kRupee);
  if (c == U'\t') return '\t';
  if (is_space(c)) return ' ';
  if (c == U'年' || c == U'月') return kDateMark;
  const std::u32string usual = compatible({&c, 1});  // no full-width forms
  if (const size_t index = kSpecial.find(usual.at(0)); index != std::u32string_view::npos) {
    return kPlain[index];
  }
  const char32_t base = to_upper_case(decomposed(usual).at(0));
  return base < 0x7F ? static_cast<char>(base) : kOtherLetter;
}

// In a run of look-alikes, digits and marks that has no fewer true digits than look-alikes. One
// that touches a word keeps its ends.
void mend_digits(std::string& text) {
  constexpr std::string_view kNumeric = "0123456789OI.,/:";
  for (size_t begin = text.find_first_of(kNumeric); begin != std::string::npos;) {
    const size_t next = std::min(text.find_first_not_of(kNumeric, begin), text.size());
    size_t end = next;
    const auto is_in_word = [&](size_t edge) {
      return edge > 0 && is_capital(text[edge - 1]) && is_capital(text[edge]);
    };
    while (begin < end && is_in_word(begin)) ++begin;
    while (begin < end && is_in_word(end)) --end;
    const std::span<char> run(text.data() + begin, end - begin);
    if (std::ranges::count_if(run, is_digit) >= std::ranges::count_if(run, is_capital) &&
        run.size() > 2) {
      std::ranges::replace(run, 'O', '0');
      std::ranges::replace(run, 'I', '1');
    }
    begin = text.find_first_of(kNumeric, next);
  }
  for (size_t at = 1; at + 1 < text.size(); ++at) {
    if (text[at] == '0' && is_capital(text[at - 1]) && is_capital(text[at + 1])) text[at] = 'O';
  }
}

}  // namespace

Row::Row(const Line& line) : letters_(line.letters()) {
  for (const Letter& letter : letters_) text_ += folded(letter.character);
  mend_digits(text_);
  for (size_t index = 0; index < text_.size(); ++index) {
    if (!is_blank(text_[index])) squeezed_ += text_[index];
    if (!is_capital(text_[index])) continue;
    if (words_.empty() || words_.back().end != index) words_.push_back({index, index});
    ++words_.back().end;
  }
  const auto letter_count = [](const Cell& cell) { return cell.letters.size(); };
  height_ = std::ranges::max_element(line.cells, {}, letter_count)->strip.thickness;
}

size_t Row::skip_blanks(size_t index) const {
  while (is_blank((*this)[index])) ++index;
  return index;
}

size_t Row::skip_blanks_back(size_t index) const {
  while (is_blank((*this)[index - 1])) --index;
  return index;
}

Span Row::digits_from(size_t index) const {
  Span span = {index, index};
  while (is_digit((*this)[span.end])) ++span.end;
  return span;
}

bool Row::has_word(std::string_view words) const {
  const std::vector<std::string_view> wanted = split(words, ' ');
  return std::ranges::any_of(words_,
                             [&](Span word) { return std::ranges::count(wanted, text(word)) > 0; });
}

bool Row::mentions(std::string_view phrases) const {
  return std::ranges::any_of(split(phrases, '|'), [&](std::string_view phrase) {
    return squeezed_.find(phrase) != std::string::npos;
  });
}

std::u32string Row::other_letters() const {
  std::u32string others;
  for (size_t index = 0; index < text_.size(); ++index) {
    if (text_[index] == kOtherLetter) others += letters_[index].character;
  }
  return others;
}

Excerpt Row::excerpt(Span span) const {
  return Excerpt::of(std::span(letters_).subspan(span.begin, span.size()));
}

std::vector<std::string_view> split(std::string_view list, char mark) {
  std::vector<std::string_view> parts;
  while (!list.empty()) {
    parts.push_back(list.substr(0, list.find(mark)));
    list.remove_prefix(std::min(parts.back().size() + 1, list.size()));
  }
  return parts;
}

}  // namespace linnet::vision
