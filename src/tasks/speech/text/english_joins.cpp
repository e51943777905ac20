// Words that are written with no space between them, though each has a reading of its own.
#include <algorithm>

#include "base/unicode.h"
#include "tasks/speech/text/english_context.h"

namespace linnet::text::english {
namespace {

// The full name of a month or a weekday, or else nothing.
std::string name_of(std::string_view word) {
  return month_of(word) > 0 ? month_name(month_of(word)) : std::string(weekday_of(word));
}

bool is_range(const Token& from, const Token& to, std::string_view before) {
  const bool to_number = is_digit(to.initial());
  const bool after_number = !before.empty() && is_digit(before[0]);
  if ((read_period(from.word) && after_number) || is_listed(from.word, "noon Noon"))
    return to_number || is_listed(to.word, "noon midnight");
  if (!weekday_of(from.word).empty()) return !weekday_of(to.word).empty();
  // By themselves, "4-Mar" and "Mar-31" are dates.
  if (month_of(from.word) > 0) return month_of(to.word) > 0 || (to_number && after_number);
  return is_digit(from.initial()) && month_of(to.word) > 0 && month_of(before) > 0;
}

// "Mon-Fri", or the middle of "9 a.m.-5 p.m." or of "May 5–June 3".
std::vector<Token> range_at(const Token& token, size_t dash, std::string_view before) {
  const bool has_dot = dash > token.begin + 1 && token.glyphs[dash - 1].c == '.';
  std::vector<Token> parts = {token.part(0, has_dot ? dash - 1 : dash, dash),
                              token.part(dash, dash + 1, dash + 1),
                              token.part(dash + 1, token.end, token.glyphs.size())};
  if (!is_range(parts[0], parts[2], before)) return {};
  parts[1].say("to");
  if (!name_of(parts[0].word).empty() && !name_of(parts[2].word).empty()) {
    for (Token* end : {&parts[0], &parts[2]}) {
      end->say(name_of(end->word));
      if (end->said != end->word) end->abbreviate();
    }
  }
  return parts;
}

// "No.1", "Dr.Stone" or "1.Mix".
std::vector<Token> abbreviation_at(const Token& token, size_t dot) {
  std::vector<Token> parts = {token.part(0, dot, dot + 1),
                              token.part(dot + 1, token.end, token.glyphs.size())};
  const bool is_label = is_listed(parts[0].word, "No no Fig fig Vol vol Ch ch Art p pp") &&
                        is_digit(parts[1].initial());
  const bool is_title =
      is_listed(parts[0].word, "Mr Mrs Ms Dr Prof St") && is_upper_case(parts[1].initial());
  const bool is_item = token.starts_sentence && dot - token.begin < 3 &&
                       value_of(parts[0].word) > 0 && is_upper_case(parts[1].initial()) &&
                       parts[1].word.size() > 2;
  if (!(is_label || is_title || is_item) || token.word.find('@') != std::string::npos) return {};
  return parts;
}

// "Price:$5" or "$5/$10", where espeak-ng would say "dollar five".
std::vector<Token> price_at(const Token& token, size_t mark) {
  if (!is_one_of(token.glyphs[mark + 1].c, U"$£€¥₹") || mark + 2 == token.end ||
      !is_digit(token.glyphs[mark + 2].c)) {
    return {};
  }
  const Token price = token.part(mark + 1, token.end, token.glyphs.size());
  if (token.glyphs[mark].c == ':') return {token.part(0, mark, mark + 1), price};
  Token sign = token.part(mark, mark + 1, mark + 1);
  sign.say(sign.word == "/" ? "slash" : "equals");
  return {token.part(0, mark, mark), sign, price};
}

}  // namespace

std::vector<Token> words_run_together(const Token& token, std::span<const Token> before) {
  const auto first_inside = [&](std::u32string_view marks) {
    size_t at = token.begin + 1;
    while (at + 1 < token.end && !is_one_of(token.glyphs[at].c, marks)) ++at;
    return at;
  };
  std::vector<Token> parts;
  if (const size_t dash = first_inside(U"-–"); dash + 1 < token.end) {
    parts = range_at(token, dash, before.empty() ? std::string_view() : before.back().word);
  }
  if (const size_t dot = first_inside(U"."); parts.empty() && dot + 1 < token.end) {
    parts = abbreviation_at(token, dot);
  }
  if (const size_t mark = first_inside(U":/="); parts.empty() && mark + 1 < token.end) {
    parts = price_at(token, mark);
  }
  return parts;
}

}  // namespace linnet::text::english
