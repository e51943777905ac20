// Amounts: counts, years, ranges, measures and money.
#include <algorithm>
#include <optional>
#include <utility>

#include "base/unicode.h"
#include "tasks/speech/text/english_context.h"

namespace linnet::text::english {
namespace {

constexpr size_t kNone = std::string_view::npos;

struct Name {
  std::string_view forms;  // with spaces between
  std::string_view one;
  std::string_view many = {};  // if it is not `one` and an "s"

  std::string for_count(bool is_singular) const {
    if (is_singular) return std::string(one);
    return many.empty() ? std::string(one) + 's' : std::string(many);
  }
};

// clang-format off
constexpr Name kUnits[] = {
    {"%", "percent", "percent"}, {"‰", "per mille", "per mille"}, {"° º deg", "degree"},
    {"°C ºC °c", "degree Celsius", "degrees Celsius"},
    {"°F ºF °f", "degree Fahrenheit", "degrees Fahrenheit"},
    {"°N", "degree north", "degrees north"}, {"°S", "degree south", "degrees south"},
    {"°E", "degree east", "degrees east"}, {"°W", "degree west", "degrees west"},
    {"nm", "nanometer"}, {"µm μm", "micrometer"}, {"mm", "millimeter"}, {"cm", "centimeter"},
    {"m", "meter"}, {"km Km KM kms", "kilometer"}, {"in ″", "inch", "inches"},
    {"ft ′", "foot", "feet"}, {"yd yds", "yard"}, {"mi", "mile"}, {"ha", "hectare"},
    {"sqft", "square foot", "square feet"}, {"px", "pixel"},
    {"µg μg mcg", "microgram"}, {"mg", "milligram"}, {"g", "gram"}, {"kg Kg KG kgs", "kilogram"},
    {"oz", "ounce"}, {"lb lbs", "pound"},
    {"ml mL", "milliliter"}, {"cl cL", "centiliter"}, {"dl dL", "deciliter"}, {"l L", "liter"},
    {"gal", "gallon"}, {"qt", "quart"}, {"tsp", "teaspoon"}, {"tbsp Tbsp", "tablespoon"},
    {"ns", "nanosecond"}, {"µs μs", "microsecond"}, {"ms", "millisecond"},
    {"s sec secs", "second"}, {"min mins", "minute"}, {"h hr hrs", "hour"}, {"wk wks", "week"},
    {"mo mos", "month"}, {"yr yrs", "year"},
    {"mph MPH", "mile per hour", "miles per hour"},
    {"kph kmh", "kilometer per hour", "kilometers per hour"},
    {"mpg", "mile per gallon", "miles per gallon"},
    {"rpm", "revolution per minute", "revolutions per minute"},
    {"bpm", "beat per minute", "beats per minute"},
    {"fps", "frame per second", "frames per second"},
    {"ppm", "part per million", "parts per million"},
    {"Hz", "hertz", "hertz"}, {"kHz KHz", "kilohertz", "kilohertz"},
    {"MHz", "megahertz", "megahertz"}, {"GHz", "gigahertz", "gigahertz"}, {"dB", "decibel"},
    {"kB KB", "kilobyte"}, {"MB", "megabyte"}, {"GB", "gigabyte"}, {"TB", "terabyte"},
    {"PB", "petabyte"}, {"KiB", "kibibyte"}, {"MiB", "mebibyte"}, {"GiB", "gibibyte"},
    {"TiB", "tebibyte"}, {"kbit", "kilobit"}, {"Mb Mbit", "megabit"}, {"Gb Gbit", "gigabit"},
    {"kbps Kbps", "kilobit per second", "kilobits per second"},
    {"Mbps", "megabit per second", "megabits per second"},
    {"Gbps", "gigabit per second", "gigabits per second"},
    {"mW", "milliwatt"}, {"W", "watt"}, {"kW", "kilowatt"}, {"MW", "megawatt"}, {"GW", "gigawatt"},
    {"Wh", "watt hour"}, {"kWh", "kilowatt hour"}, {"MWh", "megawatt hour"},
    {"GWh", "gigawatt hour"}, {"TWh", "terawatt hour"}, {"hp", "horsepower", "horsepower"},
    {"mV", "millivolt"}, {"V", "volt"}, {"kV", "kilovolt"}, {"mA", "milliamp"}, {"A", "amp"},
    {"mAh", "milliamp hour"}, {"Ah", "amp hour"}, {"Ω", "ohm"}, {"kΩ", "kilo-ohm"},
    {"J", "joule"}, {"kJ", "kilojoule"}, {"cal", "calorie"}, {"kcal", "kilocalorie"},
    {"Pa", "pascal"}, {"hPa", "hectopascal"}, {"kPa", "kilopascal"}, {"MPa", "megapascal"},
    {"mbar", "millibar"}, {"mmHg", "millimeter of mercury", "millimeters of mercury"},
    {"Nm", "newton meter"}, {"kN", "kilonewton"}, {"mol", "mole"}, {"mmol", "millimole"},
    {"lx", "lux", "lux"}, {"lm", "lumen"}, {"¢", "cent"}};

constexpr Name kUnitPrefixes[] = {{"sq", "square"}, {"cu", "cubic"}, {"fl", "fluid"}};

struct Currency {
  Name name;
  Name hundredth = {};
};

constexpr Name kCent = {"", "cent"};
constexpr Currency kCurrencies[] = {
    {{"US$ USD", "US dollar"}, kCent}, {{"CA$ C$ CAD", "Canadian dollar"}, kCent},
    {{"AU$ A$ AUD", "Australian dollar"}, kCent}, {{"NZ$ NZD", "New Zealand dollar"}, kCent},
    {{"HK$ HKD", "Hong Kong dollar"}, kCent}, {{"S$ SGD", "Singapore dollar"}, kCent},
    {{"R$ BRL", "real", "reais"}}, {{"$", "dollar"}, kCent}, {{"€ EUR", "euro"}, kCent},
    {{"£ GBP", "pound"}, {"", "penny", "pence"}}, {{"¥ ￥ JPY", "yen", "yen"}},
    {{"₹ INR Rs", "rupee"}, {"", "paisa", "paise"}}, {{"CNY RMB", "yuan", "yuan"}},
    {{"₩ KRW", "won", "won"}}, {{"₽ RUB", "ruble"}}, {{"₺", "lira", "lira"}},
    {{"₪ ILS", "shekel"}}, {{"₴ UAH", "hryvnia"}}, {{"₦ NGN", "naira", "naira"}},
    {{"₱ MXN", "peso"}}, {{"₫ VND", "dong", "dong"}}, {{"฿ THB", "baht", "baht"}},
    {{"CHF", "Swiss franc"}}, {{"SEK", "Swedish krona", "Swedish kronor"}},
    {{"NOK", "Norwegian krone", "Norwegian kroner"}}, {{"DKK", "Danish krone", "Danish kroner"}},
    {{"PLN zł", "zloty"}}, {{"ZAR", "rand", "rand"}}, {{"₿ BTC", "bitcoin", "bitcoin"}}};

constexpr Name kScales[] = {
    {"k K thousand", "thousand"}, {"M m mn MM million Million", "million"},
    {"B b bn billion Billion", "billion"}, {"T tn trillion Trillion", "trillion"},
    {"lakh", "lakh"}, {"crore", "crore"}};

constexpr Name kSigns[] = {
    {"+/- ±", "plus or minus"}, {"~ ≈", "about"}, {"<= ≤", "at most"}, {">= ≥", "at least"},
    {"<", "less than"}, {">", "more than"}, {"# №", "number"}, {"§", "section"},
    {"- − –", "minus"}, {"+", "plus"}};
// clang-format on

const Name* find_name(std::span<const Name> names, std::string_view form) {
  const auto found =
      std::ranges::find_if(names, [&](const Name& name) { return is_listed(form, name.forms); });
  return found == names.end() ? nullptr : &*found;
}

const Currency* find_currency(std::string_view form) {
  const auto* found = std::ranges::find_if(
      kCurrencies, [&](const Currency& known) { return is_listed(form, known.name.forms); });
  return found == std::end(kCurrencies) ? nullptr : found;
}

bool take_form(std::string_view& text, std::string_view forms) {
  if (text.empty() || is_digit(text[0]) || forms.find(text[0]) == kNone) return false;
  return std::ranges::any_of(split(forms, ' '), [&](auto form) { return take(text, form); });
}

const Currency* take_currency(std::string_view& text) {
  for (const Currency& currency : kCurrencies) {
    if (take_form(text, currency.name.forms)) return &currency;
  }
  return nullptr;
}

std::string take_signs(std::string_view& text) {
  std::string words;
  for (const Name& sign : kSigns) {
    if (take_form(text, sign.forms)) words = joined(words, sign.one);
  }
  return words;
}

Reading read_simple_unit(std::string_view word, bool is_singular) {
  if (const Name* unit = find_name(kUnits, word)) return unit->for_count(is_singular);
  const size_t at = word.find_first_of("23^\xC2", 1);
  if (at == kNone || !is_listed(word.substr(0, at), "mm cm m km in ft yd mi s")) return {};
  const std::string base = find_name(kUnits, word.substr(0, at))->for_count(is_singular);
  if (is_listed(word.substr(at), "³ 3 ^3")) return "cubic " + base;
  if (!is_listed(word.substr(at), "² 2 ^2")) return {};
  return word[0] == 's' ? base + " squared" : "square " + base;
}

// "/h" or "/month".
Reading read_divisors(std::string_view text) {
  std::string words;
  if (text.empty()) return words;
  if (!take(text, "/")) return {};
  for (const std::string_view part : split(text, '/')) {
    Reading unit = read_simple_unit(part, /*is_singular=*/true);
    if (!unit && part.size() > 2 &&
        std::ranges::all_of(part, [](char c) { return c >= 'a' && c <= 'z'; }))
      unit = part;
    if (!unit) return {};
    words = joined(words, "per " + *unit);
  }
  return words;
}

Reading read_unit(std::string_view word, bool is_singular) {
  const std::string_view first = word.substr(0, word.find('/'));
  const Reading unit = read_simple_unit(first, is_singular);
  const Reading divisors = unit ? read_divisors(word.substr(first.size())) : std::nullopt;
  return divisors ? Reading(joined(*unit, *divisors)) : std::nullopt;
}

// The marks of 6' tall and a 12" pizza, where they cannot be closing a quotation.
bool read_length_mark(const Context& context, bool is_singular) {
  Token& token = context.token();
  if (!token.lead.empty() || (token.trail != "'" && token.trail != "\"")) return false;
  const bool is_adjective = context.follows("a an") && context.has(1);
  if (!is_adjective && !is_listed(context.near(1), "tall long wide high deep thick x by"))
    return false;
  const std::string_view unit = std::exchange(token.trail, "") == "'" ? "ft" : "in";
  return context.say(joined(token.said, *read_unit(unit, is_singular || is_adjective)));
}

// Reads a word such as "~$5-10k/month", and those after it that belong to the amount.
class QuantityReader {
 public:
  explicit QuantityReader(const Context& context)
      : context_(context), dialect_(context.dialect()) {}

  bool read();

 private:
  bool parse(std::string_view word);
  void parse_range(std::string_view& word);
  void take_words_after();
  std::string amount(bool as_years = false) const;
  bool is_one() const;
  bool is_before_noun(ptrdiff_t unit) const;
  bool is_year() const;
  bool say_money();
  bool say_suffix();
  void say_plain();

  const Context& context_;
  Dialect dialect_;
  std::string signs_;
  const Currency* currency_ = nullptr;
  std::optional<Number> low_;  // of a range
  std::string between_;        // what is said after it
  Number number_;
  std::string_view scale_;
  std::string_view scale_word_;  // if the scale is a token of its own
  std::string_view suffix_;
  ptrdiff_t at_ = 0;    // the token with the number
  ptrdiff_t last_ = 0;  // the last that belongs to the amount
};

bool QuantityReader::read() {
  currency_ = find_currency(context_.word());
  if (currency_ != nullptr) {
    if (context_.word() == "Rs") context_.token().abbreviate();
    at_ = last_ = 1;
  }
  if (!parse(context_.beside(at_))) return false;
  take_words_after();
  if (currency_ != nullptr) return say_money();
  if (!suffix_.empty()) return say_suffix();
  const bool is_singular = is_one() || is_before_noun(last_ + 1);
  if (read_unit_after(context_, is_singular, last_ + 1)) return context_.say(amount());
  say_plain();
  read_length_mark(context_, is_singular);
  return true;
}

bool QuantityReader::parse(std::string_view word) {
  signs_ = take_signs(word);
  if (const Currency* before = take_currency(word)) {
    currency_ = before;
    if (take(word, "-")) signs_ = joined(signs_, "minus");
  }
  const std::optional<Number> number = take_number(word);
  if (!number) return false;
  number_ = *number;
  parse_range(word);
  const std::string_view letters = word.substr(0, word.find_first_of("/+-"));
  // With no currency, "5m" is a length, "4K" a screen and "12B" a seat.
  const bool is_scale = currency_ != nullptr || is_listed(letters, "k M bn") ||
                        (letters == "K" && number_.plain() != 4 && number_.plain() != 8) ||
                        (letters == "B" && !number_.is_integer());
  if (const Name* scale = is_scale ? find_name(kScales, letters) : nullptr) {
    scale_ = scale->one;
    word.remove_prefix(letters.size());
  }
  if (const Currency* after = find_currency(word)) {
    currency_ = after;
    word = {};
  }
  suffix_ = word;
  return true;
}

// "10-12", "5%-10%" or "$5k-$10k".
void QuantityReader::parse_range(std::string_view& word) {
  const size_t dash = std::min(word.find('-'), word.find("–"));
  if (dash == kNone) return;
  const std::string_view mark = word.substr(0, dash);
  std::string_view rest = word.substr(dash);
  take_dash(rest);
  if (currency_ != nullptr) take_currency(rest);
  const std::optional<Number> high = take_number(rest);
  const Name* scale = currency_ != nullptr ? find_name(kScales, mark) : nullptr;
  if (!high || (scale == nullptr && !rest.starts_with(mark))) return;
  low_ = std::exchange(number_, *high);
  between_ = joined(scale != nullptr ? scale->one : "", "to");
  word = rest;
}

// The scale of "$1.5 million" and the currency of "5 EUR".
void QuantityReader::take_words_after() {
  if (!suffix_.empty()) return;
  const std::string_view next = context_.beside(last_ + 1);
  const std::string_view word =
      currency_ != nullptr ? next.substr(0, next.find_first_of("-/")) : next;
  if (word.size() > 3 && scale_.empty() && find_name(kScales, word) != nullptr) {
    scale_word_ = word;
    suffix_ = next.substr(word.size());
    ++last_;
  }
  const Currency* after = find_currency(context_.beside(last_ + 1));
  // In "5 $ 6", the sign belongs to the second number.
  if (after != nullptr && at_ == 0 && value_of(context_.beside(last_ + 2)) < 0) {
    currency_ = after;
    ++last_;
  }
}

std::string QuantityReader::amount(bool as_years) const {
  const auto words = [&](const Number& number) {
    if (!as_years) return words_for(number, dialect_);
    return number.plain() < 10 && number.whole.size() == 2 ? "oh " + cardinal(number.plain())
                                                           : year(number.plain(), dialect_);
  };
  const std::string start = low_ ? joined(words(*low_), between_) : "";
  return joined(joined(signs_, start), joined(words(number_), scale_));
}

bool QuantityReader::is_one() const {
  return number_.is_singular() && !low_ && scale_.empty() && scale_word_.empty();
}

// "A 5 kg bag" is "a five kilogram bag".
bool QuantityReader::is_before_noun(ptrdiff_t unit) const {
  return context_.follows("a an") && context_.has(unit + 1) && context_.token(unit).trail.empty();
}

bool QuantityReader::say_money() {
  Reading tail = suffix_ == "+" ? Reading("plus") : read_divisors(suffix_);
  const bool is_adjective = suffix_.starts_with('-');  // "$5-a-day"
  if (is_adjective) tail = suffix_.substr(1);
  if (!tail) return false;

  const bool has_cents = number_.decimals.size() == 2 && !currency_->hundredth.one.empty() &&
                         !low_ && scale_.empty() && scale_word_.empty();
  const int64_t cents = has_cents ? value_of(std::exchange(number_.decimals, "")) : 0;

  std::string name =
      currency_->name.for_count(is_one() || is_adjective || (is_before_noun(last_) && cents == 0));
  if (cents > 0 && value_of(number_.whole) <= 0 && number_.whole.size() < 2) {
    number_.whole = std::to_string(cents);
    name = currency_->hundredth.for_count(cents == 1);
  } else if (cents > 0) {
    name += " and " + joined(cardinal(cents), currency_->hundredth.for_count(cents == 1));
  } else if (number_.whole.empty() && number_.is_integer()) {
    number_.whole = "0";
  }
  // The parts are said in their own order, and dealt out to the tokens in theirs.
  std::vector<std::string> parts = {amount()};
  if (!scale_word_.empty()) parts.emplace_back(scale_word_);
  parts.push_back(joined(name, *tail));
  for (ptrdiff_t i = 0; i <= last_; ++i) context_.token(i).say("");
  for (ptrdiff_t i = 0; i < std::ssize(parts); ++i) {
    std::string& said = context_.token(std::min(i, last_)).said;
    said = joined(said, parts[i]);
  }
  return true;
}

bool QuantityReader::say_suffix() {
  if (suffix_ == "+") return context_.say(amount(is_year()) + " plus");
  if (is_listed(suffix_, "x ×")) return context_.say(amount() + " times");
  if (suffix_ == "p" && number_.plain() >= 0 && number_.plain() < 100) {
    return context_.say(amount() + (number_.is_singular() ? " penny" : " pence"));
  }
  // "Flat 2A" and "802.11g" are names.
  const bool is_name = suffix_.size() == 1 && number_.is_integer() &&
                       (is_listed(suffix_, "A J") ||
                        context_.follows("room flat seat gate apartment apt figure fig section"));
  if (is_name || context_.word().starts_with("802.")) return false;
  // "1h 30m"
  if (suffix_ == "m" &&
      (context_.beside(-1).ends_with('h') && is_digit(context_.token(-1).initial())))
    suffix_ = "min";
  const bool is_adjective = take(suffix_, "-");
  Reading unit = read_unit(suffix_, is_adjective || is_one() || is_before_noun(0));
  if (!unit) unit = read_divisors(suffix_);
  if (!unit || (is_adjective && suffix_ == "in")) return false;
  if (is_dotted_unit(suffix_) && context_.has(1)) context_.token().abbreviate();
  return context_.say(joined(amount(), *unit));
}

bool QuantityReader::is_year() const {
  const int64_t value = (low_ ? *low_ : number_).plain();
  if (value < 1000 || value > 2199 || !signs_.empty() || !scale_.empty() || last_ > 0) return false;
  if (number_.plain() < 0 || (number_.whole.size() != 2 && number_.whole.size() != 4)) return false;
  const std::string_view next = context_.beside(1);
  const bool after_date = month_of(context_.near(-1)) > 0 || month_of(context_.near(-2)) > 0;
  if (after_date || is_listed(next, "AD BC BCE CE A.D B.C") || (low_ && number_.plain() < 100)) {
    return true;
  }
  if (is_listed(next,
                "people men women children feet times years days hours minutes seconds words "
                "bytes bits miles meters metres dollars pounds euros items pages lines") ||
      context_.follows("port size length")) {
    return false;
  }
  const bool is_recent = value >= 1900 && value < 2040;
  const bool counts = next.size() > 3 && next.ends_with('s') && !is_upper_case(next[0]);
  if (counts)
    return (is_recent && context_.follows("the a")) ||
           (value >= 1500 && context_.follows("in since"));
  if (value % 1024 == 0) return context_.follows("in");
  const bool ends_span = context_.follows("to and") && context_.near(-2).size() == 4 &&
                         value_of(context_.near(-2)) > 0;
  return (value >= 1500 && value < 2100) ||
         (ends_span && is_listed(context_.near(-3), "from From between Between")) ||
         context_.follows(
             "in since from until till by year circa c ca ad before after during between");
}

void QuantityReader::say_plain() {
  const std::string_view before = context_.beside(-1);
  const bool is_postal =
      number_.whole.size() == 5 &&
      is_listed(before,
                "AL AK AZ AR CA CO CT DC DE FL GA HI IA IL KS KY LA MA MD MI MN MO MS MT NC ND NE "
                "NH NJ NM NV NY OH PA RI SC SD TN TX UT VA VT WA WI WV WY");
  const bool is_dialled =
      number_.whole.size() >= 3 && context_.follows("call dial pin zip passcode extension ext");
  if ((is_postal || is_dialled) && number_.plain() >= 0 && context_.word() == number_.whole) {
    context_.say(digit_by_digit(number_.whole));
  } else {
    context_.say(amount(is_year()));
  }
}

}  // namespace

bool read_quantity(const Context& context) { return QuantityReader(context).read(); }

bool read_unit_after(const Context& context, bool is_singular, ptrdiff_t offset) {
  const std::string_view word = context.beside(offset);
  if (word.empty()) return false;
  Token& token = context.token(offset);
  const bool goes_on = context.has(offset + 1);
  // These are words and initials too.
  if (word == "in" && !(token.has_dot() && goes_on)) return false;
  if (word == "A" && !context.beside(offset + 1).empty()) return false;
  if (word.size() == 1 && is_upper_case(word[0]) && goes_on && token.trail != "," &&
      is_upper_case(context.token(offset + 1).initial())) {
    return false;
  }
  // "sq ft" and "° C" are two words.
  const std::string_view second = context.near(offset + 1);
  const Name* first = find_name(kUnitPrefixes, word);
  Reading unit = read_unit(first != nullptr ? second : word, is_singular);
  if (!unit) return false;
  if (word == "°" && is_listed(second, "C F")) {
    context.token(offset + 1).say(second == "C" ? "Celsius" : "Fahrenheit");
  } else if (first != nullptr) {
    context.token(offset + 1).say(*std::exchange(unit, first->one));
    context.token(offset + 1).abbreviate();
  }
  token.say(*unit);
  if (is_dotted_unit(word) && goes_on) token.abbreviate();
  return true;
}

Reading read_rate(std::string_view word) {
  if (!is_listed(word, "km/h m/s MB/s GB/s mg/dL °C °F")) return {};
  return read_unit(word, /*is_singular=*/false);
}

bool is_dotted_unit(std::string_view word) {
  return is_listed(word,
                   "in ft yd yds mi oz lb lbs gal qt tsp tbsp Tbsp sec secs min mins hr hrs "
                   "wk wks mo mos yr yrs sq cu fl deg");
}

}  // namespace linnet::text::english
