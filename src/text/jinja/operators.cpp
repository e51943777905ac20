#include "text/jinja/operators.h"

#include <algorithm>
#include <cmath>

#include "base/unicode.h"
#include "text/jinja/builtins.h"
#include "text/jinja/strings.h"

namespace linnet::jinja {
namespace {

[[noreturn]] void fail_operands(std::string_view symbol, const Value& a, const Value& b) {
  a.require_defined();
  b.require_defined();
  fail(kFault, "'{}' does not apply to {} and {}", symbol, a.type_name(), b.type_name());
}

[[noreturn]] void fail_overflow() { unsupported("a number beyond 64 bits"); }

// Whether the result is an integer rather than a float.
bool are_whole(std::string_view symbol, const Value& a, const Value& b) {
  if (!a.is_number() || !b.is_number()) fail_operands(symbol, a, b);
  return a.is_whole() && b.is_whole();
}

// Holds every integer and every float, so that the two compare exactly.
long double exactly(const Value& number) {
  return number.is_whole() ? static_cast<long double>(number.as_integer()) : number.as_real();
}

bool equal_dicts(const Dict& a, const Dict& b) {
  return a.entries().size() == b.entries().size() &&
         std::ranges::all_of(a.entries(), [&](const Dict::Entry& entry) {
           const Value* other = b.find(entry.first);
           return other != nullptr && equal(entry.second, *other);
         });
}

bool contains(const Value& whole, const Value& part) {
  if (whole.is(Type::kDict)) return whole.as_dict().find(part) != nullptr;
  if (whole.is(Type::kString)) {
    spend_reading(whole);
    return find_first(whole.as_text(), part.as_text()) != std::string_view::npos;
  }
  return std::ranges::any_of(whole.iterate(), [&](const Value& item) { return equal(item, part); });
}

Value subtract(const Value& a, const Value& b) {
  if (!are_whole("-", a, b)) return Value::real(a.as_real() - b.as_real());
  int64_t difference = 0;
  if (__builtin_sub_overflow(a.as_integer(), b.as_integer(), &difference)) fail_overflow();
  return Value::integer(difference);
}

Value repeat(const Value& pattern, int64_t times) {
  if (!pattern.is_true()) return pattern;
  // Any more would break a limit too, and might overflow the sizes.
  const size_t count = std::clamp<int64_t>(times, 0, kMaxSteps + kMaxTextBytes);
  if (pattern.is(Type::kString)) {
    check_text_size(count * pattern.as_text().size());
    std::string text;
    for (size_t i = 0; i < count; ++i) text += pattern.as_text();
    return Value::string(text, pattern.is_markup());
  }
  const Values& once = pattern.items();
  spend_bytes(count * once.size() * sizeof(Value));
  Values items;
  for (size_t i = 0; i < count; ++i) items.insert(items.end(), once.begin(), once.end());
  return Value::sequence(pattern.type(), std::move(items));
}

void require_divisor(const Value& number) {
  if (!number.is_true()) fail(kFault, "a number is divided by zero");
}

Value divide(const Value& a, const Value& b) {
  const bool is_whole = are_whole("/", a, b);
  require_divisor(b);
  if (is_whole && (exactly(a) != a.as_real() || exactly(b) != b.as_real())) {
    unsupported("'/' on an integer beyond 53 bits");
  }
  return Value::real(a.as_real() / b.as_real());
}

// The quotient is rounded down, so the remainder has the divisor's sign.
std::pair<Value, Value> divide_down(std::string_view symbol, const Value& a, const Value& b) {
  const bool is_whole = are_whole(symbol, a, b);
  require_divisor(b);
  if (is_whole) {
    const int64_t x = a.as_integer();
    const int64_t y = b.as_integer();
    if (x == INT64_MIN && y == -1) fail_overflow();
    const bool was_rounded_up = x % y != 0 && (x < 0) != (y < 0);
    return {Value::integer(x / y - (was_rounded_up ? 1 : 0)),
            Value::integer(x % y + (was_rounded_up ? y : 0))};
  }
  const double x = a.as_real();
  const double y = b.as_real();
  const double rest = std::fmod(x, y);
  const bool was_rounded_up = rest != 0 && (x < 0) != (y < 0);
  const double quotient = std::round((x - rest) / y) - (was_rounded_up ? 1 : 0);
  return {Value::real(std::copysign(quotient, x / y)),
          Value::real(std::copysign(rest + (was_rounded_up ? y : 0), y))};
}

Value power(const Value& a, const Value& b) {
  const bool is_whole = are_whole("**", a, b);
  // Jinja's result depends on which of the operands are constants.
  if (a.as_real() < 0) unsupported("a power of a negative number");
  if (!is_whole || b.as_integer() < 0) return Value::real(std::pow(a.as_real(), b.as_real()));
  // 64 factors overflow, unless they are 0 or 1.
  Value product = Value::integer(1);
  for (int64_t i = std::min<int64_t>(b.as_integer(), 64); i > 0; --i)
    product = multiply(product, a);
  return product;
}

Value missing(const Value& subject, const Value& key) {
  const bool is_shown = key.is_whole() || (key.is(Type::kString) && key.as_text().size() < 100);
  return Value::undefined(
      fmt::format("{} has no {}", subject.type_name(), is_shown ? repr(key) : "such item"));
}

std::optional<size_t> position_of(int64_t index, size_t count) {
  const auto size = static_cast<int64_t>(count);
  if (index < -size || index >= size) return std::nullopt;
  return index < 0 ? index + size : index;
}

std::optional<Value> find_item(const Value& subject, const Value& key) {
  if (subject.is(Type::kDict)) {
    const Value* found = hash_key(key) ? subject.as_dict().find(key) : nullptr;
    if (found != nullptr) return *found;
  } else if (key.is_whole() && subject.is(Type::kString)) {
    const std::u32string characters = decode(subject.as_text());
    if (const auto at = position_of(key.as_integer(), characters.size())) {
      return Value::string(to_utf8(characters.substr(*at, 1)), subject.is_markup());
    }
  } else if (key.is_whole() && (subject.is_list_or_tuple() || subject.is(Type::kRange))) {
    const Values& items = subject.items();
    if (const auto at = position_of(key.as_integer(), items.size())) return items[*at];
  }
  return std::nullopt;
}

std::optional<Value> find_attribute(const Value& subject, const Value& name) {
  if (!name.is(Type::kString)) return std::nullopt;
  if (subject.is(Type::kObject)) return subject.as_object().attribute(name);
  return find_method(subject, name.as_text());
}

template <typename Items>
Items slice_of(const Items& items, const Value& start, const Value& stop, const Value& step) {
  const int64_t size = std::ssize(items);
  const int64_t stride =
      step.is(Type::kNone) ? 1 : std::clamp(step.as_integer(), -size - 1, size + 1);
  if (stride == 0) fail(kFault, "a slice has a step of 0");
  const bool is_forward = stride > 0;
  const int64_t low = is_forward ? 0 : -1;
  const int64_t high = is_forward ? size : size - 1;
  const auto bound = [&](const Value& given, int64_t fallback) {
    if (given.is(Type::kNone)) return fallback;
    const int64_t index = given.as_integer();
    return std::clamp(index < 0 ? index + size : index, low, high);
  };
  const int64_t end = bound(stop, is_forward ? high : low);
  Items chosen;
  for (int64_t i = bound(start, is_forward ? low : high); is_forward ? i < end : i > end;
       i += stride) {
    chosen.push_back(items[i]);
  }
  return chosen;
}

}  // namespace

Operator find_operator(std::string_view symbol) {
  using In = const Value&;
  static const std::map<std::string_view, Operator> kOperators = {
      {"+", add},
      {"-", subtract},
      {"*", multiply},
      {"/", divide},
      {"//", [](In a, In b) { return divide_down("//", a, b).first; }},
      {"%", modulo},
      {"**", power},
      {"~", [](In a, In b) { return Value::string(to_text(a) + to_text(b)); }},
      {"==", [](In a, In b) { return Value::boolean(equal(a, b)); }},
      {"!=", [](In a, In b) { return Value::boolean(!equal(a, b)); }},
      {"<", [](In a, In b) { return Value::boolean(less(a, b)); }},
      {">", [](In a, In b) { return Value::boolean(less(b, a)); }},
      {"<=", [](In a, In b) { return Value::boolean(!less(b, a)); }},
      {">=", [](In a, In b) { return Value::boolean(!less(a, b)); }},
      {"in", [](In a, In b) { return Value::boolean(contains(b, a)); }},
      {"not in", [](In a, In b) { return Value::boolean(!contains(b, a)); }},
  };
  const auto found = kOperators.find(symbol);
  return found == kOperators.end() ? nullptr : found->second;
}

bool equal(const Value& a, const Value& b) {
  spend_step();
  if (a.is_number() && b.is_number()) return exactly(a) == exactly(b);
  if (a.type() != b.type()) return false;
  switch (a.type()) {
    case Type::kString:
      spend_bytes(std::min(a.as_text().size(), b.as_text().size()));
      return a.as_text() == b.as_text();
    case Type::kList:
    case Type::kTuple:
    case Type::kRange:
      return std::ranges::equal(a.items(), b.items(), equal);
    case Type::kDict:
      return equal_dicts(a.as_dict(), b.as_dict());
    case Type::kView:
      unsupported("comparing views of dicts");
    case Type::kIterator:
    case Type::kObject:
      return a.shares_content_with(b);
    default:
      return true;  // none, or undefined
  }
}

bool less(const Value& a, const Value& b) {
  spend_step();
  if (a.is_number() && b.is_number()) return exactly(a) < exactly(b);
  if (a.is(Type::kString) && b.is(Type::kString)) {
    spend_reading(a);
    return a.as_text() < b.as_text();  // UTF-8 sorts as its code points do
  }
  if (!a.is_list_or_tuple() || a.type() != b.type()) fail_operands("<", a, b);
  const auto [in_a, in_b] = std::ranges::mismatch(a.items(), b.items(), equal);
  return in_b != b.items().end() && (in_a == a.items().end() || less(*in_a, *in_b));
}

Value add(const Value& a, const Value& b) {
  if (a.is(Type::kString) && b.is(Type::kString)) {
    if (a.is_markup() == b.is_markup())
      return Value::string(a.as_text() + b.as_text(), a.is_markup());
    const auto escaped = [](const Value& text) {
      return text.is_markup() ? text.as_text() : escape_html(text.as_text());
    };
    return Value::string(escaped(a) + escaped(b), /*is_markup=*/true);
  }
  if (a.is_list_or_tuple() && a.type() == b.type()) {
    Values items = a.items();
    items.insert(items.end(), b.items().begin(), b.items().end());
    return Value::sequence(a.type(), std::move(items));
  }
  if (!are_whole("+", a, b)) return Value::real(a.as_real() + b.as_real());
  int64_t sum = 0;
  if (__builtin_add_overflow(a.as_integer(), b.as_integer(), &sum)) fail_overflow();
  return Value::integer(sum);
}

Value multiply(const Value& a, const Value& b) {
  if (b.is_whole() && (a.is(Type::kString) || a.is_list_or_tuple()))
    return repeat(a, b.as_integer());
  if (a.is_whole() && (b.is(Type::kString) || b.is_list_or_tuple()))
    return repeat(b, a.as_integer());
  if (!are_whole("*", a, b)) return Value::real(a.as_real() * b.as_real());
  int64_t product = 0;
  if (__builtin_mul_overflow(a.as_integer(), b.as_integer(), &product)) fail_overflow();
  return Value::integer(product);
}

Value modulo(const Value& a, const Value& b) {
  if (!a.is(Type::kString)) return divide_down("%", a, b).second;
  if (a.is_markup()) unsupported("formatting a string marked as safe");
  spend_reading(a);
  return Value::string(format_percent(a.as_text(), b.is(Type::kTuple) ? b.items() : Values{b}));
}

Value attribute(const Value& subject, const Value& name) {
  subject.require_defined();
  std::optional<Value> found = find_attribute(subject, name);
  if (!found) found = find_item(subject, name);
  return found ? *found : missing(subject, name);
}

Value subscript(const Value& subject, const Value& key) {
  subject.require_defined();
  std::optional<Value> found = find_item(subject, key);
  if (!found) found = find_attribute(subject, key);
  return found ? *found : missing(subject, key);
}

Value slice(const Value& subject, const Value& start, const Value& stop, const Value& step) {
  if (subject.is(Type::kString)) {
    const std::u32string chosen = slice_of(decode(subject.as_text()), start, stop, step);
    return Value::string(to_utf8(chosen), subject.is_markup());
  }
  if (!subject.is_list_or_tuple() && !subject.is(Type::kRange))
    subject.reject("a string or a list");
  return Value::sequence(subject.type(), slice_of(subject.items(), start, stop, step));
}

}  // namespace linnet::jinja
