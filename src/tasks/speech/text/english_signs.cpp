// Signs: those of arithmetic, dashes that mean "to", and those in addresses.
#include <algorithm>
#include <utility>

#include "base/unicode.h"
#include "tasks/speech/text/english_context.h"

namespace linnet::text::english {
namespace {

using Pair = std::pair<std::string_view, std::string_view>;

constexpr size_t kNone = std::string_view::npos;

constexpr Pair kOperators[] = {{"<=", "is at most"},
                               {">=", "is at least"},
                               {"!=", "is not"},
                               {"==", "equals"},
                               {"+", "plus"},
                               {"-", "minus"},
                               {"−", "minus"},
                               {"*", "times"},
                               {"×", "times"},
                               {"x", "times"},
                               {"·", "times"},
                               {"/", "divided by"},
                               {"÷", "divided by"},
                               {"=", "equals"},
                               {"^", "to the power of"},
                               {"<", "is less than"},
                               {">", "is greater than"},
                               {"≤", "is at most"},
                               {"≥", "is at least"},
                               {"≠", "is not"},
                               {"≈", "is about"},
                               {"±", "plus or minus"}};

// "²" or "⁻¹²".
std::string take_power(std::string_view& text) {
  constexpr std::u32string_view kRaised = U"⁰¹²³⁴⁵⁶⁷⁸⁹";
  const bool is_negative = take(text, "⁻");
  std::string digits;
  for (std::string_view rest = text; !rest.empty() && digits.size() < 3; text = rest) {
    const size_t digit = kRaised.find(from_utf8(take_character(rest)));
    if (digit == kNone) break;
    digits += static_cast<char>('0' + digit);
  }
  if (digits.empty()) return "";
  if (!is_negative && is_listed(digits, "2 3")) return digits == "2" ? "squared" : "cubed";
  return (is_negative ? "to the power of minus " : "to the power of ") + cardinal(value_of(digits));
}

// Takes a number with any sign and exponent, or a letter. Outside a relation that needs an
// exponent.
Reading take_operand(std::string_view& text, bool in_relation, Dialect dialect) {
  const bool is_negative = take(text, "-") || take(text, "−");
  const std::optional<Number> number = take_number(text);
  if (!number && (text.empty() || !(is_lower_case(text[0]) || is_upper_case(text[0])))) return {};
  const std::string base = number ? words_for(*number, dialect) : std::string(take_character(text));
  const std::string power = take_power(text);
  if (!number && power.empty() && !in_relation) return {};
  return joined(is_negative ? "minus" : "", joined(base, power));
}

bool is_operand(std::string_view word) {
  return std::ranges::any_of(word, is_digit) ||
         (word.size() == 1 && is_lower_case(word[0]) && word != "a");
}

// Between numbers, a dash makes a range or a subtraction. Otherwise it is a pause.
Reading read_dash(const Context& context) {
  const std::string_view before = context.beside(-1);
  const std::string_view after = context.near(1);
  if (read_period(before) && is_digit(after[0])) return "to";
  if (!is_operand(before) || !is_operand(after)) return {};
  const auto is_equals = [](const Token& token) { return token.word == "="; };
  if (std::ranges::any_of(context.sentence(), is_equals) ||
      is_listed(context.near(-2), "what's What's") ||
      ((context.near(-2) == "is" || is_listed(context.near(2), "is equals")) &&
       (value_of(before) >= value_of(after) || is_listed(context.near(-3), "what What")))) {
    return "minus";
  }
  // "Step 1 - 2 eggs"
  if (is_listed(context.near(-2), "Step Item Day Week Chapter Part Option Phase Level Question") &&
      context.has(2)) {
    return {};
  }
  const bool shares_unit =
      before.back() == after.back() && is_digit(before[0]) && is_digit(after[0]);
  return (is_digit(before.back()) || shares_unit) && before.size() <= after.size() + 2
             ? Reading("to")
             : std::nullopt;
}

}  // namespace

Reading read_sign(const Context& context) {
  const std::string_view sign = context.word();
  const std::string_view after = context.near(1);
  if (after.empty() || !context.token().trail.empty()) return {};
  // Lengths make a size, not a product.
  if (is_listed(sign, "x ×") && context.has(-1) && is_digit(after[0]) &&
      is_listed(split(context.token(-1).said, ' ').back(),
                "inch inches foot feet meters centimeters millimeters")) {
    return "by";
  }
  if (is_listed(sign, "-> → => ⇒") && !context.beside(-1).empty()) return "to";
  if (is_listed(sign, "- –")) return read_dash(context);
  const auto* known = std::ranges::find(kOperators, sign, &Pair::first);
  if (known != std::end(kOperators) && is_operand(after) &&
      (is_operand(context.near(-1)) || (sign == "=" && context.has(-1)))) {
    return std::string(known->second);
  }
  // espeak-ng passes over the rest in silence. "Settings > Network" is a path through menus.
  const bool is_path = sign == ">" && after.size() > 1 && is_upper_case(after[0]);
  if (is_path || is_listed(sign, "| · • ●")) return "–";
  if (sign == "<") return "less than";
  return sign == ">" ? Reading("greater than") : std::nullopt;
}

Reading read_formula(std::string_view word, Dialect dialect) {
  if (word.starts_with("0x")) return {};
  // Without an equation, a hyphen or a slash means too many things, and "3x4" is a size.
  const bool is_equation = word.find('=') != kNone;
  const bool is_relation = is_equation || word.find_first_of("<>^", 1) < word.size() - 1 ||
                           word.find("≤") != kNone || word.find("≥") != kNone;
  Reading words = take_operand(word, is_relation, dialect);
  while (words && !word.empty()) {
    const auto* sign = std::ranges::find_if(
        kOperators, [&](const Pair& known) { return word.starts_with(known.first); });
    std::string_view name = "times ten to the power of";
    if (sign != std::end(kOperators)) {
      if (!is_equation && is_listed(sign->first, "- /")) return {};
      name = !is_equation && is_listed(sign->first, "x ×") ? "by" : sign->second;
      word.remove_prefix(sign->first.size());
    } else if (word.size() > 4 || !(take(word, "e+") || take(word, "e"))) {
      return {};
    }
    const Reading operand = take_operand(word, is_relation, dialect);
    words = operand ? Reading(joined(joined(*words, name), *operand)) : std::nullopt;
  }
  return words;
}

Reading read_raised(std::string_view word) {
  const size_t letters =
      std::ranges::find_if(word, [](char c) { return !is_lower_case(c) && !is_upper_case(c); }) -
      word.begin();
  std::string_view rest = word.substr(letters);
  const std::string power = take_power(rest);
  if (letters == 0 || power.empty() || !rest.empty()) return {};
  return joined(word.substr(0, letters), letters > 3 ? "" : power);
}

Reading read_address(std::string_view word) {
  constexpr std::pair<char, std::string_view> kMarks[] = {
      {'.', "dot"},   {'/', "slash"}, {'@', "at"},         {'-', "dash"},
      {':', "colon"}, {'#', "hash"},  {'_', "underscore"}, {'=', "equals"},
      {'&', "and"},   {'+', "plus"},  {'~', "tilde"},      {'?', "question mark"}};
  if (word.ends_with('>') && take(word, "<")) word.remove_suffix(1);
  const bool has_scheme = take(word, "https://") || take(word, "http://") || take(word, "mailto:");
  const size_t at = word.find('@');
  const bool is_mail = at != kNone && at > 0 && word.find('.', at) != kNone;
  if (word.empty() || (!has_scheme && !is_mail && !word.starts_with("www."))) return {};
  if (word.size() > 1 && word.ends_with('/')) word.remove_suffix(1);
  std::string words;
  for (const char c : word) {
    const auto* mark = std::ranges::find(kMarks, c, [](const auto& pair) { return pair.first; });
    if (mark == std::end(kMarks)) {
      words += c;
    } else {
      words = joined(words.substr(0, words.find_last_not_of(' ') + 1), mark->second) + ' ';
    }
  }
  return words.substr(0, words.find_last_not_of(' ') + 1);
}

}  // namespace linnet::text::english
