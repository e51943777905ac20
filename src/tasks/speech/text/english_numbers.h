// English words for what is written with digits. Each reading looks at one word alone, and gives
// nothing if the word has another shape.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/unicode.h"

namespace linnet::text::english {

using Reading = std::optional<std::string>;

// For a byte of UTF-8. Where char is unsigned, as on Arm, a lead byte would pass for a letter.
constexpr bool is_upper_case(char c) { return c >= 'A' && c <= 'Z'; }
constexpr bool is_lower_case(char c) { return c >= 'a' && c <= 'z'; }
using linnet::is_lower_case;
using linnet::is_upper_case;

// British English says "and" after hundreds, and puts the day before the month.
enum class Dialect : uint8_t { kAmerican, kBritish };

// "1,250", "3.5", ".5", "½" or "2¾".
struct Number {
  std::string whole;  // without separators
  std::string decimals;
  int numerator = 0;
  int denominator = 0;
  bool is_grouped = false;

  bool is_integer() const { return decimals.empty() && denominator == 0; }
  bool is_singular() const { return decimals.empty() && whole == (denominator == 0 ? "1" : ""); }
  // The value of a bare run of digits, or else -1.
  int64_t plain() const;
};

// These remove what they match from the front of `text`.
bool take(std::string_view& text, std::string_view prefix);
bool take_dash(std::string_view& text);
std::string_view take_digits(std::string_view& text);
std::optional<Number> take_number(std::string_view& text);

int64_t value_of(std::string_view digits);  // -1 unless it is 1 to 18 digits
int roman_value(std::string_view letters);  // 0 unless it is a numeral in capitals
int month_of(std::string_view name);        // from 1; 0 unless it is a month or short for one
std::string month_name(int month);
std::string_view weekday_of(
    std::string_view name);  // in full; empty unless it is one or short for one
std::vector<std::string_view> split(std::string_view text, char separator);
std::string joined(std::string_view first,
                   std::string_view second);  // by a space, if both are there

std::string cardinal(int64_t value, Dialect dialect = Dialect::kAmerican);
std::string ordinal(int64_t value, Dialect dialect = Dialect::kAmerican);
std::string year(int64_t value, Dialect dialect);
std::string fraction(int64_t numerator, int64_t denominator, bool after_whole);
std::string plural(std::string words);
std::string words_for(const Number& number, Dialect dialect);
std::string digit_by_digit(std::string_view text);  // with a pause between groups
std::string spelled(std::string_view text);

Reading read_ordinal(std::string_view word, Dialect dialect);
// `order` is like "dmy" or "ym". Without it, the word must have a day, a month and a year.
Reading read_date(std::string_view word, Dialect dialect, std::string_view order = {});
// `has_period` says that "am" or "pm" follows.
Reading read_time(std::string_view word, bool has_period);
Reading read_period(std::string_view word);  // "a.m"
Reading read_telephone(std::string_view word);
Reading read_version(std::string_view word);

}  // namespace linnet::text::english
