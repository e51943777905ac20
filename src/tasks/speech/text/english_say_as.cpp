// Reads a text whose kind markup has named.
#include <algorithm>

#include "base/unicode.h"
#include "tasks/speech/text/english_context.h"
#include "tasks/speech/text/tokenizer.h"

namespace linnet::text::english {
namespace {

// The digits may have no separators, as in "20310304".
Reading read_date_as(std::string_view text, std::string_view format, Dialect dialect) {
  std::string order;
  for (const char c : format) {
    if (is_one_of(c, U"dmy") && !order.ends_with(c)) order += c;
  }
  std::string fields(text);
  if (text.size() == 8 && value_of(text) >= 0) {
    if (order.empty()) order = "ymd";
    const size_t first = order[0] == 'y' ? 4 : 2;
    fields.insert(first + 2, "-").insert(first, "-");
  }
  if (order.empty() && value_of(text) >= 0) order = "y";
  return read_date(fields, dialect, order);
}

// "3/4", "1+1/2" or "1 1/2".
Reading read_fraction(std::string_view text, Dialect dialect) {
  std::optional<Number> whole = take_number(text);
  if (whole && text.empty() && whole->denominator != 0) return words_for(*whole, dialect);
  const bool is_mixed = take(text, "+") || take(text, " ");
  const int64_t above = is_mixed ? value_of(take_digits(text)) : whole ? whole->plain() : -1;
  const int64_t below = take(text, "/") ? value_of(text) : -1;
  if (!whole || above < 0 || below < 0) return {};
  return joined(is_mixed ? words_for(*whole, dialect) + " and" : "",
                fraction(above, below, is_mixed));
}

Reading read_amount(std::string_view text, Dialect dialect) {
  std::vector<Token> tokens = tokens_of(from_utf8(text));
  if (tokens.empty() || !read_quantity({tokens, 0, dialect})) return {};
  std::string words;
  for (const Token& token : tokens) words = joined(words, token.said);
  return words;
}

// In digits or Roman numerals, and never as a year or a code.
Reading read_count(std::string_view text, bool as_ordinal, Dialect dialect) {
  if (const int roman = roman_value(text); roman > 0) {
    return as_ordinal ? ordinal(roman, dialect) : cardinal(roman, dialect);
  }
  if (as_ordinal) {
    if (text.ends_with('.')) text.remove_suffix(1);
    const Reading with_suffix = read_ordinal(text, dialect);
    return with_suffix ? with_suffix : read_ordinal(std::string(text) + "th", dialect);
  }
  const bool is_negative = take(text, "-") || take(text, "−");
  std::optional<Number> number = take_number(text);
  if (!number || !text.empty()) return {};
  number->is_grouped = true;
  return joined(is_negative ? "minus" : "", words_for(*number, dialect));
}

}  // namespace

Reading read_as(std::string_view text, SayAs kind, std::string_view format, Dialect dialect) {
  const auto is_letter = [](char c) { return is_upper_case(c) || is_lower_case(c); };
  switch (kind) {
    case SayAs::kCharacters:
      return spelled(text);
    case SayAs::kDigits:
    case SayAs::kTelephone:
      if (std::ranges::none_of(text, is_digit)) return {};
      return std::ranges::any_of(text, is_letter) ? spelled(text) : digit_by_digit(text);
    case SayAs::kCardinal:
    case SayAs::kOrdinal:
      return read_count(text, kind == SayAs::kOrdinal, dialect);
    case SayAs::kDate:
      return read_date_as(text, format, dialect);
    case SayAs::kTime: {
      std::string compact(text);
      std::erase(compact, ' ');
      if (compact.ends_with('.')) compact.pop_back();
      return read_time(compact, /*has_period=*/false);
    }
    case SayAs::kFraction:
      return read_fraction(text, dialect);
    default:
      return read_amount(text, dialect);
  }
}

}  // namespace linnet::text::english
