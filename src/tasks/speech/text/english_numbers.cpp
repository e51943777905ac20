#include "tasks/speech/text/english_numbers.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/unicode.h"
#include "tasks/speech/text/glyph.h"

namespace linnet::text::english {
namespace {

using Pair = std::pair<std::string_view, std::string_view>;

constexpr size_t kNone = std::string_view::npos;
constexpr std::string_view kDigits = "0123456789";

constexpr std::string_view kSmall[] = {"zero",    "one",     "two",       "three",    "four",
                                       "five",    "six",     "seven",     "eight",    "nine",
                                       "ten",     "eleven",  "twelve",    "thirteen", "fourteen",
                                       "fifteen", "sixteen", "seventeen", "eighteen", "nineteen"};
constexpr std::string_view kTens[] = {"twenty", "thirty",  "forty",  "fifty",
                                      "sixty",  "seventy", "eighty", "ninety"};
constexpr std::string_view kScales[] = {"",        "thousand", "million",
                                        "billion", "trillion", "quadrillion"};
constexpr Pair kOddOrdinals[] = {{"one", "first"},      {"two", "second"},   {"three", "third"},
                                 {"five", "fifth"},     {"eight", "eighth"}, {"nine", "ninth"},
                                 {"twelve", "twelfth"}, {"ty", "tieth"}};
constexpr std::string_view kMonths[] = {"January",   "February", "March",    "April",
                                        "May",       "June",     "July",     "August",
                                        "September", "October",  "November", "December"};
constexpr std::string_view kWeekdays[] = {"Monday", "Tuesday",  "Wednesday", "Thursday",
                                          "Friday", "Saturday", "Sunday"};
constexpr Pair kSymbolNames[] = {
    {".", "dot"},        {"-", "dash"},      {"_", "underscore"},    {",", "comma"},
    {":", "colon"},      {";", "semicolon"}, {"?", "question mark"}, {"!", "exclamation mark"},
    {"'", "apostrophe"}, {"\"", "quote"},    {"(", "open bracket"},  {")", "close bracket"}};

std::string below_thousand(int64_t value, Dialect dialect) {
  if (value < 20) return std::string(kSmall[value]);
  if (value < 100) {
    std::string words(kTens[value / 10 - 2]);
    return value % 10 == 0 ? words : words + '-' + std::string(kSmall[value % 10]);
  }
  std::string words = joined(kSmall[value / 100], "hundred");
  if (value % 100 == 0) return words;
  if (dialect == Dialect::kBritish) words += " and";
  return joined(words, below_thousand(value % 100, dialect));
}

// The end of a year or a time: "oh five".
std::string two_digits(int64_t value) { return joined(value < 10 ? "oh" : "", cardinal(value)); }

// Sets the fraction if the text starts with a sign such as "¾".
void take_vulgar_fraction(std::string_view& text, Number& number) {
  if (!text.starts_with('\xC2') && !text.starts_with("\xE2\x85")) return;
  std::string_view rest = text;
  const std::u32string sign = from_utf8(take_character(rest));
  if (!is_one_of(sign[0], U"¼½¾⅐⅑⅒⅓⅔⅕⅖⅗⅘⅙⅚⅛⅜⅝⅞")) return;
  const std::u32string parts = compatible(sign);  // a digit, a slash and the denominator
  number.numerator = static_cast<int>(parts[0] - '0');
  number.denominator = static_cast<int>(value_of(to_utf8(parts.substr(2))));
  text = rest;
}

// The commas of "1,250" and of India's "12,50,000", but not those of "1,2,3". The Swiss write
// "1'250".
void take_groups(std::string_view& text, Number& number) {
  if (number.whole.empty() || number.whole.size() > 3 || number.whole[0] == '0') return;
  std::string whole = number.whole;
  for (std::string_view rest = text; take(rest, ",") || take(rest, "'");) {
    const std::string_view group = take_digits(rest);
    if (group.size() != 2 && group.size() != 3) return;
    whole += group;
    if (group.size() == 2) continue;
    number.whole = whole;
    number.is_grouped = true;
    text = rest;
  }
}

struct Date {
  int64_t day = -1;
  int64_t month = -1;
  std::string_view year;
};

std::optional<Date> date_in_order(const std::vector<std::string_view>& fields,
                                  std::string_view order) {
  if (fields.size() != order.size()) return {};
  Date date;
  for (size_t i = 0; i < fields.size(); ++i) {
    const int64_t value = value_of(fields[i]);
    if (order[i] == 'y') {
      if (value < 0 || fields[i].size() < 2 || fields[i].size() > 4) return {};
      date.year = fields[i];
    } else if (order[i] == 'm') {
      date.month = value < 0 ? month_of(fields[i]) : value;
      if (date.month < 1 || date.month > 12) return {};
    } else {
      date.day = value;
      if (order[i] != 'd' || value < 1 || value > 31) return {};
    }
  }
  return date;
}

std::string words_for(const Date& date, Dialect dialect) {
  std::string words = date.month > 0 ? month_name(static_cast<int>(date.month)) : "";
  if (date.day > 0 && (dialect == Dialect::kBritish || words.empty())) {
    words = "the " + ordinal(date.day) + (words.empty() ? "" : " of " + words);
  } else if (date.day > 0) {
    words += ' ' + ordinal(date.day);
  }
  if (date.year.empty()) return words;
  if (date.day > 0) words += ',';
  const int64_t value = value_of(date.year);
  return joined(words, date.year.size() == 2 ? two_digits(value) : year(value, dialect));
}

}  // namespace

int64_t Number::plain() const { return is_integer() && !is_grouped ? value_of(whole) : -1; }

bool take(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

bool take_dash(std::string_view& text) {
  return take(text, "--") || take(text, "-") || take(text, "–") || take(text, "‒");
}

std::string_view take_digits(std::string_view& text) {
  const std::string_view digits = text.substr(0, text.find_first_not_of(kDigits));
  text.remove_prefix(digits.size());
  return digits;
}

std::optional<Number> take_number(std::string_view& text) {
  Number number;
  number.whole = take_digits(text);
  take_groups(text, number);
  if (text.size() > 1 && text[0] == '.' && is_digit(text[1])) {
    text.remove_prefix(1);
    number.decimals = take_digits(text);
  } else {
    take_vulgar_fraction(text, number);
  }
  if (number.whole.empty() && number.is_integer()) return {};
  return number;
}

int64_t value_of(std::string_view digits) {
  if (digits.empty() || digits.size() > 18 || digits.find_first_not_of(kDigits) != kNone) return -1;
  int64_t value = 0;
  for (const char digit : digits) value = 10 * value + (digit - '0');
  return value;
}

int roman_value(std::string_view letters) {
  constexpr std::array<std::pair<std::string_view, int>, 13> kSigns = {{{"M", 1000},
                                                                        {"CM", 900},
                                                                        {"D", 500},
                                                                        {"CD", 400},
                                                                        {"C", 100},
                                                                        {"XC", 90},
                                                                        {"L", 50},
                                                                        {"XL", 40},
                                                                        {"X", 10},
                                                                        {"IX", 9},
                                                                        {"V", 5},
                                                                        {"IV", 4},
                                                                        {"I", 1}}};
  if (letters.find_first_not_of("MDCLXVI") != kNone) return 0;
  int value = 0;
  std::string_view rest = letters;
  for (const auto& [sign, worth] : kSigns) {
    while (take(rest, sign)) value += worth;
  }
  // Only the usual way to write the value counts, which leaves out "IIII" and "DID".
  std::string usual;
  int left = value;
  for (const auto& [sign, worth] : kSigns) {
    for (; left >= worth; left -= worth) usual += sign;
  }
  return usual == letters ? value : 0;
}

int month_of(std::string_view name) {
  if (name.size() < 3 || name[0] < 'A' || name[0] > 'S') return 0;
  const auto same = [](char a, char b) { return to_lower_case(a) == to_lower_case(b); };
  for (int month = 0; month < 12; ++month) {
    const bool is_short = name.size() == 3 || name == "Sept";
    if (std::ranges::equal(kMonths[month].substr(0, is_short ? name.size() : kNone), name, same)) {
      return month + 1;
    }
  }
  return 0;
}

std::string month_name(int month) { return std::string(kMonths[month - 1]); }

std::string_view weekday_of(std::string_view name) {
  const bool is_short = is_listed(name, "Mon Tue Tues Wed Thu Thur Thurs Fri Sat Sun");
  const auto* found = std::ranges::find_if(
      kWeekdays, [&](auto day) { return is_short ? day.starts_with(name) : day == name; });
  return found == std::end(kWeekdays) ? "" : *found;
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> parts;
  for (size_t end = text.find(separator); end != kNone; end = text.find(separator)) {
    parts.push_back(text.substr(0, end));
    text.remove_prefix(end + 1);
  }
  parts.push_back(text);
  return parts;
}

std::string joined(std::string_view first, std::string_view second) {
  return std::string(first).append(first.empty() || second.empty() ? "" : " ").append(second);
}

std::string cardinal(int64_t value, Dialect dialect) {
  if (value < 1000) return below_thousand(value, dialect);
  std::string words;
  for (size_t scale = 0; value > 0; ++scale, value /= 1000) {
    const int64_t group = value % 1000;
    if (group == 0) continue;
    words = joined(joined(below_thousand(group, dialect), kScales[scale]), words);
    if (scale == 0 && group < 100 && dialect == Dialect::kBritish) words = "and " + words;
  }
  return words;
}

std::string ordinal(int64_t value, Dialect dialect) {
  const std::string words = cardinal(value, dialect);
  for (const auto& [end, changed] : kOddOrdinals) {
    if (words.ends_with(end)) return words.substr(0, words.size() - end.size()).append(changed);
  }
  return words + "th";
}

std::string year(int64_t value, Dialect dialect) {
  if (value < 1000 || value % 1000 < 10) return cardinal(value, dialect);
  return joined(cardinal(value / 100), value % 100 == 0 ? "hundred" : two_digits(value % 100));
}

std::string fraction(int64_t numerator, int64_t denominator, bool after_whole) {
  if (denominator < 2) return cardinal(numerator) + " over " + cardinal(denominator);
  std::string part = denominator == 2   ? "half"
                     : denominator == 4 ? "quarter"
                                        : ordinal(denominator);
  if (denominator == 100 || denominator == 1000) part.erase(0, part.find(' ') + 1);
  if (numerator != 1) return joined(cardinal(numerator), denominator == 2 ? "halves" : part + 's');
  return (!after_whole ? "one " : part.starts_with('e') ? "an " : "a ") + part;
}

std::string plural(std::string words) {
  if (words.ends_with('y')) return words.replace(words.size() - 1, 1, "ies");
  return words + (words.ends_with('x') ? "es" : "s");
}

std::string words_for(const Number& number, Dialect dialect) {
  // Ten digits with no commas are more likely a code than an amount.
  const bool is_code =
      !number.is_grouped && number.whole.size() > 1 &&
      (number.whole[0] == '0' || (number.whole.size() >= 10 && !number.whole.ends_with("000")));
  const int64_t value = value_of(number.whole);
  std::string words =
      is_code || value < 0 ? digit_by_digit(number.whole) : cardinal(value, dialect);
  if (!number.decimals.empty()) return joined(words, "point " + digit_by_digit(number.decimals));
  if (number.denominator == 0) return words;
  if (!words.empty()) words += " and";
  return joined(words, fraction(number.numerator, number.denominator, !words.empty()));
}

std::string digit_by_digit(std::string_view text) {
  std::string words = take(text, "+") ? "plus" : "";
  bool has_digits = false;
  bool after_gap = false;
  for (const char c : text) {
    if (!is_digit(c)) {
      after_gap = has_digits;
      continue;
    }
    if (std::exchange(after_gap, false)) words += ',';
    if (!words.empty()) words += ' ';
    words += kSmall[c - '0'];
    has_digits = true;
  }
  return words;
}

std::string spelled(std::string_view text) {
  std::vector<std::string> names;
  for (const char32_t c : from_utf8(text)) {
    if (is_space(c)) continue;
    const std::string symbol = to_utf8(std::u32string(1, to_upper_case(c)));
    const auto* named = std::ranges::find(kSymbolNames, symbol, &Pair::first);
    names.emplace_back(is_digit(c)                       ? kSmall[c - '0']
                       : named != std::end(kSymbolNames) ? named->second
                                                         : symbol);
  }
  // espeak-ng takes an "A" between spaces for the article, but not one beside a dot or a hyphen.
  const auto is_letter = [](const std::string& name) {
    return name.size() == 1 && is_upper_case(name[0]);
  };
  const bool uses_dots = names.size() > 1 && std::ranges::all_of(names, is_letter) &&
                         std::ranges::count(names, "A") > 0;
  std::string words;
  for (const std::string& name : names) {
    if (!words.empty()) words += uses_dots ? '.' : ' ';
    words += name == "A" && !uses_dots ? "A-" : name;
  }
  return words;
}

Reading read_ordinal(std::string_view word, Dialect dialect) {
  const std::optional<Number> number = take_number(word);
  if (!number || !number->is_integer() || value_of(number->whole) < 0) return {};
  if (!is_listed(word, "st nd rd th ST ND RD TH ˢᵗ ⁿᵈ ʳᵈ ᵗʰ")) return {};
  std::string words = ordinal(value_of(number->whole), dialect);
  // "11st" is a weight.
  if (word == "st" && !words.ends_with("first")) return {};
  return words;
}

Reading read_date(std::string_view word, Dialect dialect, std::string_view order) {
  const size_t at = word.find_first_of("-/.");
  const char separator = at == kNone ? ' ' : word[at];
  const std::vector<std::string_view> fields = split(word, separator);
  std::optional<Date> date;
  if (!order.empty()) {
    date = date_in_order(fields, order);
  } else if (fields.size() != 3) {
    return {};
  } else if (fields[0].size() == 4) {
    // "2024.1.5" is a version.
    if (separator != '.' || word.size() == 10) date = date_in_order(fields, "ymd");
  } else if (fields[2].size() == 4 ||
             (fields[2].size() == 2 && (separator == '/' || month_of(fields[1]) > 0))) {
    const bool day_first = dialect == Dialect::kBritish || separator == '.';
    date = date_in_order(fields, day_first ? "dmy" : "mdy");
    if (!date) date = date_in_order(fields, day_first ? "mdy" : "dmy");
    if (separator == '.' && fields[2] < "1900") return {};
  }
  return date ? Reading(words_for(*date, dialect)) : std::nullopt;
}

Reading read_period(std::string_view word) {
  if (is_listed(word, "am a.m AM A.M")) return "AM";
  if (is_listed(word, "pm p.m PM P.M")) return "PM";
  return {};
}

Reading read_time(std::string_view word, bool has_period) {
  const std::string_view hour_digits = take_digits(word);
  const int64_t hour = hour_digits.size() > 2 ? -1 : value_of(hour_digits);
  const bool has_colon = word.starts_with(':');
  std::array<int64_t, 2> parts = {0, 0};  // minutes and seconds
  for (int64_t& part : parts) {
    if (!take(word, ":") && !(&part == parts.data() && take(word, "."))) break;
    const std::string_view digits = take_digits(word);
    part = value_of(digits);
    if (digits.size() != 2 || part > 59) return {};
  }
  const Reading period = read_period(word);
  has_period = (has_period || period) && hour >= 1 && hour <= 12;
  if (hour < 0 || hour > 24 || (!word.empty() && !period) || !(has_colon || has_period)) return {};

  std::string words = cardinal(hour);
  if (parts[0] > 0) {
    words += ' ' + two_digits(parts[0]);
  } else if (!has_period) {
    words = hour % 24 == 0 ? "midnight" : words + (hour > 12 ? " hundred" : " o'clock");
  }
  if (parts[1] > 0)
    words += " and " + cardinal(parts[1]) + (parts[1] == 1 ? " second" : " seconds");
  return joined(words, period.value_or(""));
}

Reading read_telephone(std::string_view word) {
  if (word.find_first_not_of("0123456789+-.()") != kNone || word.rfind('+') + 1 > 1) return {};
  std::string shape(word);
  std::ranges::replace_if(shape, is_digit, '0');
  const auto digits = std::ranges::count(shape, '0');
  const bool is_local = shape == "000-0000" && (word[4] == '0' || !word.ends_with("00"));
  const bool has_groups = std::ranges::count(shape, '-') >= 2 || shape.find(")0") != kNone;
  const bool is_long = digits >= 8 && shape.find('.') == kNone && (has_groups || word[0] == '+');
  if (!is_local && !is_long && !is_listed(shape, "000.000.0000 00000-0000")) return {};
  return digit_by_digit(word);
}

Reading read_version(std::string_view word) {
  const bool has_v = take(word, "v") || take(word, "V");
  const std::vector<std::string_view> parts = split(word, '.');
  if (parts.size() < 2) return {};
  const bool is_address = parts.size() == 4 && !has_v;
  std::string words = has_v ? "version " : "";
  for (const std::string_view& part : parts) {
    if (&part != parts.data()) words += is_address ? " dot " : " point ";
    if (part == "x" && &part != parts.data()) {
      words += 'X';
    } else if (value_of(part) < 0) {
      return {};
    } else {
      words += words_for(Number{std::string(part)}, Dialect::kAmerican);
    }
  }
  return words;
}

}  // namespace linnet::text::english
