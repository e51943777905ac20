// Amounts: counts, years, ranges, measures and money.
#include <algorithm>
#include <optional>
#include <utility>

#include "base/unicode.h"
#include "tasks/speech/text/english_context.h"
#include "tasks/speech/text/english_units.h"

namespace linnet::text::english {
namespace {

constexpr size_t kNone = std::string_view::npos;

// clang-format off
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
    {"k K thousand", "thousand"}, {"M m mn mln MM million Million", "million"},
    {"B b bn bln billion Billion", "billion"}, {"T tn trillion Trillion", "trillion"},
    {"lakh", "lakh"}, {"crore", "crore"}};

constexpr Name kSigns[] = {
    {"+/- ±", "plus or minus"}, {"~ ≈", "about"}, {"<= ≤", "at most"}, {">= ≥", "at least"},
    {"<", "less than"}, {">", "more than"}, {"# №", "number"}, {"§", "section"},
    {"- − –", "minus"}, {"+", "plus"}};

// After "5m", these show that it is no length.
constexpr std::string_view kCounted =
    "people users viewers views customers subscribers units copies visitors jobs homes households "
    "passengers followers shares tonnes tons barrels votes voters children residents workers "
    "adults downloads doses dollars pounds euros years";

constexpr std::string_view kStates =
    "AL AK AZ AR CA CO CT DC DE FL GA HI IA IL KS KY LA MA MD MI MN MO MS MT NC ND NE NH NJ NM NV "
    "NY OH PA RI SC SD TN TX UT VA VT WA WI WV WY";
// clang-format on

bool looks_plural(std::string_view word) {
  return word.size() > 3 && word.ends_with('s') && !is_upper_case(word[0]) &&
         !word.ends_with("ss") && !word.ends_with("us") && !word.ends_with("is") &&
         !word.ends_with("wards") &&
         !is_listed(word, "perhaps always does marks remains seems whereas");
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

// The marks of 6' tall and a 12" pizza, where they cannot be closing a quotation.
bool read_length_mark(const Context& context, bool is_singular) {
  Token& token = context.token();
  if (!token.lead.empty() || (token.trail != "'" && token.trail != "\"")) return false;
  const bool is_adjective = context.follows("a an") && context.has(1);
  if (!is_adjective && !is_listed(context.near(1), "tall long wide high deep thick x × by") &&
      !is_listed(context.near(-1), "x ×"))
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
  bool is_code() const;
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
  const std::string_view next = context_.beside(at_ + 1);
  const bool is_counted = is_listed(next, kCounted);
  const bool is_thousands =
      (letters == "k" || (letters == "K" && number_.plain() != 4 && number_.plain() != 8)) &&
      !is_listed(next, "run race walk resolution display screen monitor video gold");
  const bool is_scale = currency_ != nullptr || is_thousands || is_listed(letters, "M bn") ||
                        (is_counted && is_listed(letters, "K m B")) ||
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
  const bool may_scale = currency_ != nullptr || (is_listed(mark, "k K") && rest.starts_with('M'));
  const Name* scale = may_scale ? find_name(kScales, mark) : nullptr;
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
  const bool may_scale =
      word.size() > 3 || (currency_ != nullptr && is_listed(word, "mn mln bn bln tn M B"));
  if (const Name* scale = may_scale && scale_.empty() ? find_name(kScales, word) : nullptr) {
    scale_word_ = scale->one;
    suffix_ = next.substr(word.size());
    ++last_;
  }
  const std::string_view name = context_.beside(last_ + 1);
  const std::string_view rate = name.substr(std::min(name.find('/'), name.size()));  // "€/kWh"
  const Currency* after =
      read_divisors(rate) ? find_currency(name.substr(0, name.size() - rate.size())) : nullptr;
  // In "5 $ 6", the sign belongs to the second number.
  if (after != nullptr && at_ == 0 && value_of(context_.beside(last_ + 2)) < 0) {
    currency_ = after;
    if (!rate.empty()) suffix_ = rate;
    ++last_;
  } else if (currency_ != nullptr && suffix_.empty() &&
             name == currency_->name.for_count(/*is_singular=*/false)) {
    ++last_;  // "$5 million dollars"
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
  if (is_listed(suffix_, "x ×")) {
    constexpr std::string_view kAlgebra = "+ = − *";
    const bool is_term = is_listed(context_.near(1), kAlgebra) ||
                         is_listed(context_.near(-1), kAlgebra) ||
                         (context_.near(1) == "-" && context_.near(3) == "=");
    return context_.say(amount() + (is_term ? " X" : " times"));
  }
  if (suffix_ == "s" && context_.beside(-1).starts_with("£")) {
    return context_.say(amount() + (is_one() ? " shilling" : " shillings"));
  }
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
  const bool is_dated = value >= 1500 && context_.follows("in since until during");
  if (is_listed(next, "people men women children")) return is_dated && value % 100 != 0;
  if (is_listed(next,
                "feet times years days hours minutes seconds words "
                "bytes bits miles meters metres dollars pounds euros items pages lines") ||
      context_.follows("port size length x ×") || is_listed(next, "x ×")) {
    return false;
  }
  const bool is_recent = value >= 1900 && value < 2040;
  if (looks_plural(next)) return is_dated || (is_recent && context_.follows("the a"));
  if (value % 1024 == 0) return context_.follows("in");
  const bool ends_span = context_.follows("to and") && context_.near(-2).size() == 4 &&
                         value_of(context_.near(-2)) > 0;
  return (value >= 1500 && value < 2100) ||
         (ends_span && is_listed(context_.near(-3), "from From between Between")) ||
         context_.follows(
             "in since from until till by year circa c ca ad before after during between");
}

// A postal code, a PIN or a number to dial.
bool QuantityReader::is_code() const {
  const std::string& digits = number_.whole;
  if (digits.size() < 3 || context_.word() != digits) return false;
  const std::string_view before = context_.beside(-1);
  const std::string_view next = context_.beside(1);
  // Some states are words too.
  const bool is_state =
      is_listed(before, kStates) ||
      (is_listed(before, "ID IN ME OK OR") && context_.has(-2) && context_.token(-2).trail == ",");
  if (digits.size() == 5 && is_state) return true;
  if (digits == "911" && is_listed(next, "call calls operator dispatcher")) return true;
  if (looks_plural(next) || next == "people") return false;
  const std::string_view name = context_.near(before == "is" ? -2 : -1);
  return context_.follows("call dial pin zip extension ext") ||
         (is_listed(digits, "911 999") && context_.follows("called calling dialed dialled")) ||
         (digits.size() > 3 && is_listed(name, "code Code PIN passcode password OTP"));
}

void QuantityReader::say_plain() {
  if (is_code()) {
    context_.say(digit_by_digit(number_.whole));
  } else {
    context_.say(amount(is_year()));
  }
}

}  // namespace

bool read_quantity(const Context& context) { return QuantityReader(context).read(); }

}  // namespace linnet::text::english
