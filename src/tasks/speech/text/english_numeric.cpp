// Tells what a number is, from its shape and the words around it.
#include <algorithm>
#include <utility>

#include "base/unicode.h"
#include "tasks/speech/text/english_context.h"
#include "tasks/speech/text/english_units.h"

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
  const bool is_american = first.word.size() == 3 && first.word[0] > '1' &&
                           context.beside(1).size() == 3 && context.beside(2).size() == 4 &&
                           !context.beside(2).ends_with("000") && !is_unit(context.beside(3));
  const bool has_prefix = first.word[0] == '+' || (first.word[0] == '0' && first.word.size() >= 3);
  if (!has_area && !is_american && !has_prefix) return false;
  ptrdiff_t groups = 0;
  size_t digits = 0;
  for (; groups < kMostGroups && context.has(groups); ++groups) {
    const Token& group = context.token(groups);
    if (group.is_read || group.word.empty() ||
        group.word.find_first_not_of("0123456789-)", groups == 0 && has_prefix ? 1 : 0) != kNone ||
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
    const bool is_closed = group.trail == ")" || group.word.find(')') != kNone;
    if (is_closed && group.lead.ends_with('(')) group.lead.pop_back();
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

// Three fields are a length of time in "for 1:30:00", or when they start with a single 0.
Reading read_duration(const Context& context) {
  const std::vector<std::string_view> fields = split(context.word(), ':');
  if (fields.size() != 3 || read_period(context.beside(1))) return {};
  const bool is_short = fields[0].size() == 1 || fields[0] == "00";
  const bool is_length = (is_short && context.follows("for in of took lasted") &&
                          !is_listed(context.near(-2), "as As")) ||
                         is_listed(context.beside(1), "left remaining elapsed");
  if (fields[0] != "0" && value_of(fields[0]) < 25 && !is_length) return {};
  constexpr std::string_view kNames[] = {"hour", "minute", "second"};
  std::string words;
  for (size_t i = 0; i < fields.size(); ++i) {
    const int64_t value = value_of(fields[i]);
    if (value < 0 || (i > 0 && (value > 59 || fields[i].size() != 2))) return {};
    if (value == 0 && (i < 2 || !words.empty())) continue;
    words = joined(words, joined(cardinal(value), kNames[i])) + (value == 1 ? "" : "s");
  }
  return words;
}

bool is_named_ratio(const Context& context) {
  return is_listed(context.beside(1), "ratio scale dilution odds") ||
         (context.follows("of") && is_listed(context.near(-2), "ratio scale dilution odds"));
}

bool read_clock(const Context& context) {
  if (is_named_ratio(context)) return false;
  if (context.say(read_duration(context))) return true;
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
  if (is_listed(clock, "Z +00:00 +0000")) return words + " UTC";
  const int64_t hours = value_of(clock.substr(1, 2));
  const int64_t minutes =
      clock.size() == 5 || clock.size() == 6 ? value_of(clock.substr(clock.size() - 2)) : -1;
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
  if (date && read_time(context.beside(1), /*has_period=*/false)) context.token().trail = ",";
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
  const bool is_era =
      context.follows("the his her their my your our early late mid low high upper and") ||
      is_listed(
          context.beside(1),
          "music kid kids fashion style movie movies film films hits songs rock pop band TV") ||
      (is_listed(context.beside(1), "and or") && context.near(2).ends_with("0s"));
  is_sure = is_sure || word == "'s" || (value % 10 == 0 && is_era);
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

// "1/4-1/2".
bool read_fraction_range(const Context& context) {
  if (std::ranges::count(context.word(), '/') != 2) return false;
  const Reading words = read_range(context.word(), [](std::string_view part) -> Reading {
    const int64_t above = value_of(take_digits(part));
    const int64_t below = take(part, "/") ? value_of(part) : -1;
    if (above < 1 || above >= below || !is_listed(part, "2 3 4 8")) return {};
    return fraction(above, below, /*after_whole=*/false);
  });
  if (words) read_unit_after(context, /*is_singular=*/true);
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
  const bool after_whole = value_of(context.beside(-1)) >= 0 && context.beside(-1).size() < 4;
  const auto as_fraction = [&] {
    return joined(after_whole ? "and" : "", fraction(above, below, after_whole));
  };
  if (!sign.empty() || !word.empty()) {
    // "-1/2" or "1/2-inch"
    if (above >= below || !(word.empty() || take(word, "-"))) return false;
    if (std::ranges::any_of(word, is_digit)) return false;
    return context.say(joined(
        sign.empty() ? as_fraction() : joined(sign, fraction(above, below, /*after_whole=*/false)),
        word));
  }
  const auto both = [&](std::string_view between) {
    return context.say(joined(joined(cardinal(above), between), cardinal(below)));
  };
  if (is_listed(context.word(), "24/7 9/11 50/50 20/20")) return both("");
  if (top.size() == 4 && below % 100 == (above + 1) % 100) {
    return context.say(year(above, context.dialect()) + " to " + year(below, context.dialect()));
  }
  const bool is_usual = below <= 10 || above == 1 || is_listed(bottom, "12 16 32 64 100 1000");
  const bool may_be_dated = context.follows("by from to through before after for") ||
                            !weekday_of(context.near(-1)).empty();
  const bool is_dated = context.follows("on until since due") || (may_be_dated && !is_usual);
  if (is_dated && context.beside(1) != "of" &&
      context.say(read_date(context.word(), context.dialect(),
                            context.dialect() == Dialect::kBritish ? "dm" : "md"))) {
    return true;
  }
  if (bottom.size() == 4 && below > 1900 &&
      context.say(read_date(context.word(), context.dialect(), "my")))
    return true;
  if (context.follows("page step part slide")) return both("of");
  const bool is_score = is_listed(bottom, "10 100") && above > 1 && !after_whole &&
                        context.word().ends_with('0') && context.beside(1) != "of" &&
                        !is_unit(context.beside(1));
  if (above <= below && (above == below || is_score || context.beside(1) == "stars" ||
                         context.follows("rated rating score scored"))) {
    return both("out of");
  }
  if (above == 0 || above > below || !is_usual || top[0] == '0') return both("over");

  // As a fraction it is a quantity, which may have a unit.
  context.say(as_fraction());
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
  std::string_view word = context.word();
  const int64_t first = value_of(take_digits(word));
  const std::string_view second = take(word, ":") ? take_digits(word) : "";
  const int64_t last_verse = take_dash(word) ? value_of(std::exchange(word, "")) : 0;
  if (first < 0 || value_of(second) < 0 || last_verse < 0 || !word.empty()) return {};
  const bool is_verse = !context.beside(-1).empty() && is_upper_case(context.token(-1).initial()) &&
                        !context.follows("a an the use mix");
  const bool is_duration = second.size() == 2 && value_of(second) < 60;
  const bool is_ratio = is_named_ratio(context) || !(is_verse || is_duration || last_verse > 0);
  return cardinal(first) + (is_ratio ? " to " : " ") +
         (second[0] == '0' && second.size() == 2 ? "oh " : "") + cardinal(value_of(second)) +
         (last_verse > 0 ? " to " + cardinal(last_verse) : "");
}

// 5'10".
bool read_height(const Context& context) {
  Token& token = context.token();
  std::string_view word = token.word;
  const int64_t feet = value_of(take_digits(word));
  if (feet < 0 || !(take(word, "'") || take(word, "′"))) return false;
  const std::string_view digits = take_digits(word);
  const int64_t inches = digits.size() > 2 ? -1 : value_of(digits);
  if (inches < 0 || inches > 11 || !(word.empty() || word == "″")) return false;
  if (token.trail.starts_with('"')) token.trail.erase(0, 1);
  return context.say(cardinal(feet) + " foot " + cardinal(inches));
}

bool read_dotted(const Context& context) {
  std::string_view word = context.word();
  if (context.follows("version")) take(word, "v");
  const bool is_version = std::ranges::count(word, '.') > 1 || !is_digit(word[0]) ||
                          word.ends_with('x') ||
                          context.follows(
                              "version python ios macos ubuntu section chapter figure table "
                              "release clause rule paragraph");
  return is_version && !(word.ends_with('x') && !word.ends_with(".x")) &&
         context.say(read_version(word));
}

// "5-year-old", "mid-1990s" or "21st-century". "1,2,3" and "1-2-3" are lists.
Reading read_compound(const Context& context) {
  const char separator = context.word().find('-') == kNone ? ',' : '-';
  const std::vector<std::string_view> parts = split(context.word(), separator);
  if (parts.size() < 2) return {};
  // "10-15-minute"
  const bool is_range = separator == '-' && parts.size() > 2 && value_of(parts[0]) > 0 &&
                        value_of(parts[0]) < value_of(parts[1]) && !parts[2].empty() &&
                        is_lower_case(parts[2][0]);
  const int64_t first_year = is_listed(parts[0], "pre post mid Pre Post Mid") ? 1000 : 1900;
  std::string words;
  for (const std::string_view& part : parts) {
    if (part.empty()) return {};
    Reading said = read_ordinal(part, context.dialect());
    if (!said) said = read_decade(context, part, /*is_sure=*/part.ends_with("0s"));
    if (std::string_view rest = part; !said && is_digit(part[0])) {
      const Number number = *take_number(rest);
      if (!rest.empty()) return {};
      const bool is_year = number.plain() >= first_year && number.plain() < 2040;
      said =
          is_year ? year(number.plain(), context.dialect()) : words_for(number, context.dialect());
    }
    if (!said && std::ranges::any_of(part, is_digit)) return {};
    if (!words.empty())
      words += separator == ',' ? ", " : is_range && &part == &parts[1] ? " to " : "-";
    words += said.value_or(std::string(part));
  }
  return words;
}

}  // namespace

bool read_numeric(const Context& context) {
  const std::string& word = context.word();
  const Dialect dialect = context.dialect();
  const auto read_ordinals = [&](std::string_view part) { return read_ordinal(part, dialect); };
  // "250-1250 mg" is no telephone number.
  const bool is_measure =
      word.size() == 8 && (context.follows("pages pp about") ||
                           (is_unit(context.beside(1)) && context.beside(1) != "in"));
  return read_item_number(context) || read_spaced_telephone(context) ||
         read_spaced_thousands(context) || read_whole_date(context) || read_clock(context) ||
         read_day(context) || (!is_measure && context.say(read_telephone(word))) ||
         context.say(read_range(word, read_ordinals)) || read_decades(context) ||
         read_fraction_range(context) || read_slashed(context) || read_mixed_number(context) ||
         read_height(context) || read_dotted(context) || read_quantity(context) ||
         context.say(read_ratio(context)) || context.say(read_formula(word, dialect)) ||
         context.say(read_compound(context));
}

}  // namespace linnet::text::english
