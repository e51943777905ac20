// Tells what a number is, from its shape and the words around it.
#include <algorithm>

#include "base/unicode.h"
#include "tasks/speech/text/english_context.h"
#include "tasks/speech/text/tokenizer.h"

namespace linnet::text::english {
namespace {

constexpr size_t kNone = std::string_view::npos;

// Reads both sides of a dash.
template <typename Read>
Reading read_range(std::string_view word, const Read& read) {
  if (Reading whole = read(word)) return whole;
  const size_t dash = std::min(word.find("–"), word.find('-'));
  if (dash == kNone) return {};
  std::string_view rest = word.substr(dash);
  take_dash(rest);
  const Reading from = read(word.substr(0, dash));
  const Reading to = read(rest);
  return from && to ? Reading(*from + " to " + *to) : std::nullopt;
}

// "1." or "2)" before an item.
bool read_item_number(const Context& context) {
  Token& token = context.token();
  const int64_t value = value_of(token.word);
  if (!token.starts_sentence || !context.has(1) || value < 0 || value > 999) return false;
  if (token.trail != "." && token.trail != ")") return false;
  if (value > 99 && token.trail == ")") return false;  // an area code
  token.lead.clear();
  token.trail = ",";
  return context.say(cardinal(value));
}

// "+44 20 7946 0958", "(555) 123-4567" or "020 7946 0958".
bool read_spaced_telephone(const Context& context) {
  constexpr ptrdiff_t kMostGroups = 6;
  const Token& first = context.token();
  const bool has_area = first.lead.ends_with('(') && first.trail == ")" && first.word.size() == 3;
  if (!has_area && first.word[0] != '+' && (first.word[0] != '0' || first.word.size() < 3))
    return false;
  ptrdiff_t groups = 0;
  size_t digits = 0;
  for (; groups < kMostGroups && context.has(groups); ++groups) {
    const Token& group = context.token(groups);
    if (group.is_read || group.word.empty() ||
        group.word.find_first_not_of("0123456789-", groups == 0 ? 1 : 0) != kNone ||
        !is_digit(group.word.back()))
      break;
    if (groups > 0 && !is_listed(context.token(groups - 1).trail + '_', "_ )_")) break;
    digits += std::ranges::count_if(group.word, is_digit);
  }
  if (groups < 2 || digits < 9) return false;
  for (ptrdiff_t i = 0; i < groups; ++i) {
    Token& group = context.token(i);
    group.say(digit_by_digit(group.word));
    if (i + 1 == groups) break;
    if (group.trail == ")" && group.lead.ends_with('(')) group.lead.pop_back();
    group.trail = ",";
  }
  return true;
}

// "10 000". Without a group that starts with 0, it may as well be two numbers.
bool read_spaced_thousands(const Context& context) {
  if (context.word().size() > 3 || context.word()[0] == '0' || value_of(context.word()) < 0)
    return false;
  ptrdiff_t last = 0;
  int64_t scale = 1;
  bool is_sure = false;
  for (;
       last < 4 && context.beside(last + 1).size() == 3 && value_of(context.beside(last + 1)) >= 0;
       scale *= 1000) {
    is_sure |= context.beside(++last)[0] == '0';
  }
  if (!is_sure) return false;
  for (ptrdiff_t i = 0; i <= last; ++i, scale /= 1000) {
    const int64_t group = value_of(context.near(i));
    context.token(i).say(group == 0 ? "" : cardinal(group * scale, context.dialect()));
  }
  read_unit_after(context, /*is_singular=*/false, last + 1);
  return true;
}

bool read_clock(const Context& context) {
  const Reading period = read_period(context.beside(1));
  const std::string_view word = context.word();
  // The first half of "9-11am" takes its period from the second.
  const bool ends_in_period = word.ends_with('m') || word.ends_with('M');
  const Reading time = read_range(word, [&](std::string_view part) {
    return read_time(part, period || (ends_in_period && part.size() < word.size()));
  });
  if (!context.say(time)) return false;
  Token& last = context.token(period ? 1 : 0);
  if (period) last.say(*period);
  if (last.word.ends_with(".m") || last.word.ends_with(".M")) last.abbreviate();
  return true;
}

// "2031-03-04T09:05:00Z".
Reading read_timestamp(std::string_view word, Dialect dialect) {
  const size_t at = word.find('T');
  if (at == kNone) return {};
  std::string_view clock = word.substr(at + 1);
  const size_t end = std::min(clock.find_first_of(".Z+-"), clock.size());
  const Reading date = read_date(word.substr(0, at), dialect);
  const Reading time = read_time(clock.substr(0, end), /*has_period=*/false);
  if (!date || !time) return {};
  clock.remove_prefix(end);
  if (take(clock, ".")) take_digits(clock);
  std::string words = *date + ", at " + *time;
  if (clock.empty()) return words;
  if (clock == "Z" || clock == "+00:00") return words + " UTC";
  const int64_t hours = value_of(clock.substr(1, 2));
  const int64_t minutes = clock.size() == 6 ? value_of(clock.substr(4)) : -1;
  if (hours < 0 || minutes < 0) return {};
  return joined(words + (clock[0] == '+' ? ", UTC plus " : ", UTC minus ") + cardinal(hours),
                minutes > 0 ? cardinal(minutes) : "");
}

bool read_whole_date(const Context& context) {
  Reading date = read_timestamp(context.word(), context.dialect());
  if (!date) {
    date =
        read_range(context.word(), [&](auto part) { return read_date(part, context.dialect()); });
  }
  if (date && date->starts_with("the ") && context.follows("the")) date->erase(0, 4);
  return context.say(date);
}

// "March 4" or "4 March".
bool read_day(const Context& context) {
  const bool before_month = month_of(context.beside(1)) > 0;
  const bool after_month = month_of(context.beside(-1)) > 0 &&
                           month_of(context.token(-1).said) > 0 &&
                           !context.beside(-2).ends_with("of") && value_of(context.beside(-2)) < 0;
  if (!before_month && !after_month) return false;
  if (after_month && is_listed(context.near(-2), "in In")) return false;  // "in May 20 people came"
  if (before_month && context.follows("chapter page section number version")) return false;
  const Reading day = read_range(context.word(), [](std::string_view part) -> Reading {
    const int64_t value = value_of(take_digits(part));
    if (value < 1 || value > 31 || !(part.empty() || is_listed(part, "st nd rd th"))) return {};
    return ordinal(value);
  });
  if (!day || after_month) return context.say(day);
  return context.say((context.follows("the") ? "" : "the ") + *day + " of");
}

// "1960s", "'80s", "her 30s" or "100s of".
Reading read_decade(const Context& context, std::string_view word, bool is_sure) {
  is_sure |= take(word, "'");
  const std::string_view digits = take_digits(word);
  const int64_t value = value_of(digits);
  if (value < 0 || digits.size() > 4 || !is_listed(word, "s 's")) return {};
  if ((value == 100 || value == 1000) && context.beside(1) == "of") {
    return value == 100 ? "hundreds" : "thousands";
  }
  if (digits.size() == 4)
    return value % 10 == 0 ? plural(year(value, context.dialect()))
                           : year(value, context.dialect()) + "'s";
  is_sure = is_sure || word == "'s" ||
            (value % 10 == 0 &&
             context.follows("the his her their my your our early late mid low high upper and"));
  if (!is_sure) return {};
  return digits == "00" ? "two thousands" : plural(cardinal(value));
}

bool read_decades(const Context& context) {
  Token& token = context.token();
  const bool is_clipped = token.lead.ends_with('\'') && !token.trail.starts_with('\'');
  const bool is_sure = is_clipped || (token.word.ends_with("0s") && token.word.size() > 6 &&
                                      token.word.find("0s") + 2 < token.word.size());
  Reading words =
      read_range(token.word, [&](auto part) { return read_decade(context, part, is_sure); });
  if (!words && is_clipped && token.word.size() == 2 && value_of(token.word) >= 0) {
    words = joined(token.word[0] == '0' ? "oh" : "", cardinal(value_of(token.word)));
  }
  if (words && is_clipped) token.lead.pop_back();
  return context.say(words);
}

// Two numbers with a slash between.
bool read_slashed(const Context& context) {
  std::string_view word = context.word();
  const std::string sign = take(word, "-") || take(word, "−") ? "minus" : "";
  const std::string_view top = take_digits(word);
  if (!take(word, "/") && !take(word, "⁄")) return false;
  const std::string_view bottom = take_digits(word);
  const int64_t above = value_of(top);
  const int64_t below = value_of(bottom);
  if (above < 0 || below < 0) return false;
  if (is_listed(word, "th ths rd rds")) word = {};
  if (!sign.empty() || !word.empty()) {
    // "-1/2" or "1/2-inch"
    if (above >= below || !(word.empty() || take(word, "-"))) return false;
    return context.say(joined(joined(sign, fraction(above, below, /*after_whole=*/false)), word));
  }
  const auto both = [&](std::string_view between) {
    return context.say(joined(joined(cardinal(above), between), cardinal(below)));
  };
  if (is_listed(context.word(), "24/7 9/11 50/50 20/20")) return both("");
  if (top.size() == 4 && below % 100 == (above + 1) % 100) {
    return context.say(year(above, context.dialect()) + " to " + year(below, context.dialect()));
  }
  if (context.follows("on until since due") && context.beside(1) != "of" &&
      context.say(read_date(context.word(), context.dialect(),
                            context.dialect() == Dialect::kBritish ? "dm" : "md"))) {
    return true;
  }
  if (bottom.size() == 4 && below > 1900 &&
      context.say(read_date(context.word(), context.dialect(), "my")))
    return true;
  if (context.follows("page step part slide")) return both("of");
  if (above <= below && (above == below || context.beside(1) == "stars" ||
                         context.follows("rated rating score scored"))) {
    return both("out of");
  }
  const bool is_usual = below <= 10 || above == 1 || is_listed(bottom, "12 16 32 64 100 1000");
  if (above == 0 || above > below || !is_usual || top[0] == '0') return both("over");

  // As a fraction it is a quantity, which may have a unit.
  const bool after_whole = value_of(context.beside(-1)) >= 0 && context.beside(-1).size() < 4;
  context.say(joined(after_whole ? "and" : "", fraction(above, below, after_whole)));
  read_unit_after(context, /*is_singular=*/!after_whole);
  return true;
}

// "3 ½", and "1-1/2".
bool read_mixed_number(const Context& context) {
  std::string_view word = context.word();
  std::optional<Number> number = take_number(word);
  if (!number || !number->decimals.empty()) return false;
  std::string whole;
  if (number->is_integer() && take(word, "-")) {
    whole = words_for(*number, context.dialect());
    const int64_t above = value_of(take_digits(word));
    const int64_t below = take(word, "/") ? value_of(word) : -1;
    if (above < 1 || above >= below || below > 64) return false;
    number = Number{.numerator = static_cast<int>(above), .denominator = static_cast<int>(below)};
  } else if (!word.empty() || !number->whole.empty() || value_of(context.beside(-1)) < 0) {
    return false;
  }
  context.say(joined(
      whole, "and " + fraction(number->numerator, number->denominator, /*after_whole=*/true)));
  read_unit_after(context, /*is_singular=*/false);
  return true;
}

// "16:9", or the verse in "Genesis 1:3".
Reading read_ratio(const Context& context) {
  const std::vector<std::string_view> parts = split(context.word(), ':');
  if (parts.size() != 2 || value_of(parts[0]) < 0 || value_of(parts[1]) < 0) return {};
  const bool is_verse = !context.beside(-1).empty() && is_upper_case(context.token(-1).initial()) &&
                        !context.follows("a an the use mix");
  const bool is_duration = parts[1].size() == 2 && value_of(parts[1]) < 60;
  return cardinal(value_of(parts[0])) + (is_verse || is_duration ? " " : " to ") +
         (parts[1][0] == '0' && parts[1].size() == 2 ? "oh " : "") + cardinal(value_of(parts[1]));
}

// 5'10".
bool read_height(const Context& context) {
  Token& token = context.token();
  std::string_view word = token.word;
  const int64_t feet = value_of(take_digits(word));
  if (feet < 0 || !(take(word, "'") || take(word, "′"))) return false;
  const int64_t inches = value_of(take_digits(word));
  if (inches < 0 || inches > 11 || !(word.empty() || word == "″")) return false;
  if (token.trail.starts_with('"')) token.trail.erase(0, 1);
  return context.say(cardinal(feet) + " foot " + cardinal(inches));
}

bool read_dotted(const Context& context) {
  std::string_view word = context.word();
  if (context.follows("version")) take(word, "v");
  const bool is_version =
      std::ranges::count(word, '.') > 1 || !is_digit(word[0]) || word.ends_with('x') ||
      context.follows("version python ios macos ubuntu section chapter figure table release");
  return is_version && !(word.ends_with('x') && !word.ends_with(".x")) &&
         context.say(read_version(word));
}

// "5-year-old", "mid-1990s" or "21st-century". "1,2,3" and "1-2-3" are lists.
Reading read_compound(const Context& context) {
  const char separator = context.word().find('-') == kNone ? ',' : '-';
  const std::vector<std::string_view> parts = split(context.word(), separator);
  if (parts.size() < 2) return {};
  std::string words;
  for (const std::string_view part : parts) {
    if (part.empty()) return {};
    Reading said = read_ordinal(part, context.dialect());
    if (!said) said = read_decade(context, part, /*is_sure=*/part.ends_with("0s"));
    if (std::string_view rest = part; !said && is_digit(part[0])) {
      const Number number = *take_number(rest);
      if (!rest.empty()) return {};
      const bool is_year = number.plain() >= 1900 && number.plain() < 2040;
      said =
          is_year ? year(number.plain(), context.dialect()) : words_for(number, context.dialect());
    }
    if (!said && std::ranges::any_of(part, is_digit)) return {};
    if (!words.empty()) words += separator == ',' ? ", " : "-";
    words += said.value_or(std::string(part));
  }
  return words;
}

// A date that markup has named as one. Its digits may have no separators, as in "20310304".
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

bool read_numeric(const Context& context) {
  const std::string& word = context.word();
  const Dialect dialect = context.dialect();
  const auto read_ordinals = [&](std::string_view part) { return read_ordinal(part, dialect); };
  return read_item_number(context) || read_spaced_telephone(context) ||
         read_spaced_thousands(context) || read_whole_date(context) || read_clock(context) ||
         read_day(context) || context.say(read_telephone(word)) ||
         context.say(read_range(word, read_ordinals)) || read_decades(context) ||
         read_slashed(context) || read_mixed_number(context) || read_height(context) ||
         read_dotted(context) || read_quantity(context) || context.say(read_ratio(context)) ||
         context.say(read_formula(word, dialect)) || context.say(read_compound(context));
}

}  // namespace linnet::text::english
