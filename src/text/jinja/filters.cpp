// Jinja's filters and tests, with the names that it gives their parameters.
#include <algorithm>
#include <cmath>

#include "base/unicode.h"
#include "text/jinja/builtins.h"
#include "text/jinja/json.h"
#include "text/jinja/operators.h"
#include "text/jinja/strings.h"

namespace linnet::jinja {
namespace {

using Filter = Value (*)(const Value& subject, Arguments& arguments);

Value iterator(Values items) { return Value::sequence(Type::kIterator, std::move(items)); }

// Text

template <std::string (*Change)(std::string_view)>
Value change_case(const Value& subject, Arguments& /*arguments*/) {
  return Value::string(Change(to_text(subject)), subject.is_markup());
}

// Unlike the method, it starts no word after an apostrophe or a digit.
Value title_words(const Value& subject, Arguments& /*arguments*/) {
  const auto is_break = [](char32_t c) {
    return is_white_space(c) || std::u32string_view(U"-({[<").find(c) != std::u32string_view::npos;
  };
  const std::u32string characters = decode(to_text(subject));
  std::string text;
  for (auto start = characters.begin(); start != characters.end();) {
    spend_step();
    const auto stop =
        is_break(*start) ? start + 1 : std::find_if(start, characters.end(), is_break);
    append(text, upper(to_utf8(std::u32string_view(start, start + 1))));
    append(text, lower(to_utf8(std::u32string_view(start + 1, stop))));
    start = stop;
  }
  return Value::string(text);
}

Value trim(const Value& subject, Arguments& arguments) {
  const Value characters = arguments.take("chars", Value());
  return Value::string(strip(to_text(subject), Ends::kBoth, characters), subject.is_markup());
}

Value replace_text(const Value& subject, Arguments& arguments) {
  const std::string old = to_text(arguments.take("old"));
  const std::string with = to_text(arguments.take("new"));
  const Value count = arguments.take("count", Value());
  const int64_t limit = count.is(Type::kNone) ? -1 : count.as_integer();
  return Value::string(replace(to_text(subject), old, with, limit));
}

// Given as itself, or as a number of spaces.
std::string indentation(const Value& width) {
  return (width.is(Type::kString) ? width : multiply(Value::string(" "), width)).as_text();
}

Value indent(const Value& subject, Arguments& arguments) {
  const Value width = arguments.take("width", Value::integer(4));
  const bool indents_first = arguments.take_flag("first");
  const bool indents_blank = arguments.take_flag("blank");
  if (subject.is_markup() || width.is_markup()) unsupported("indenting a string marked as safe");
  const std::string margin = indentation(width);
  const Values lines = split_lines(subject.as_text() + "\n", /*keep_ends=*/false);
  std::string text;
  for (size_t i = 0; i < lines.size(); ++i) {
    if (i > 0) append(text, "\n");
    if (i == 0 ? indents_first : indents_blank || lines[i].is_true()) append(text, margin);
    append(text, lines[i].as_text());
  }
  return Value::string(text);
}

Value stringify(const Value& subject, Arguments& /*arguments*/) {
  return subject.is(Type::kString) ? subject : Value::string(to_text(subject));
}

Value mark_safe(const Value& subject, Arguments& /*arguments*/) {
  return Value::string(to_text(subject), /*is_markup=*/true);
}

Value escape(const Value& subject, Arguments& /*arguments*/) {
  if (subject.is_markup()) return subject;
  return Value::string(escape_html(to_text(subject)), /*is_markup=*/true);
}

Value format_text(const Value& subject, Arguments& arguments) {
  return modulo(stringify(subject, arguments), Value::tuple(arguments.take_positional()));
}

// That of `transformers`, which is json.dumps.
Value to_json(const Value& subject, Arguments& arguments) {
  JsonStyle style;
  style.is_ascii = arguments.take_flag("ensure_ascii");
  if (const Value width = arguments.take("indent", Value()); !width.is(Type::kNone)) {
    style.indent = indentation(width);
    style.comma.pop_back();  // no space at the end of a line
  }
  if (const Value given = arguments.take("separators", Value()); !given.is(Type::kNone)) {
    const Values separators = given.iterate();
    if (separators.size() != 2) fail(kFault, "tojson needs two separators");
    style.comma = to_text(separators[0]);
    style.colon = to_text(separators[1]);
  }
  style.sorts_keys = arguments.take_flag("sort_keys");
  return Value::string(write_json(subject, style));
}

// Numbers

std::optional<double> real_in(const Value& value) {
  value.require_defined();
  if (value.is(Type::kString)) return parse_float(value.as_text());
  return value.is_number() ? std::optional(value.as_real()) : std::nullopt;
}

Value to_float(const Value& subject, Arguments& arguments) {
  const Value fallback = arguments.take("default", Value::real(0));
  const std::optional<double> number = real_in(subject);
  return number ? Value::real(*number) : fallback;
}

Value to_integer(const Value& subject, Arguments& arguments) {
  Value fallback = arguments.take("default", Value::integer(0));
  if (subject.is_whole()) return Value::integer(subject.as_integer());
  if (subject.is(Type::kString)) {
    if (const auto whole = parse_integer(subject.as_text())) return Value::integer(*whole);
  }
  const std::optional<double> number = real_in(subject);
  if (!number || !std::isfinite(*number)) return fallback;
  if (std::abs(*number) >= 0x1p63) unsupported("a number beyond 64 bits");
  return Value::integer(static_cast<int64_t>(*number));
}

Value absolute(const Value& subject, Arguments& /*arguments*/) {
  return multiply(subject, Value::integer(std::signbit(subject.as_real()) ? -1 : 1));
}

Value round_number(const Value& subject, Arguments& arguments) {
  const int64_t digits = arguments.take("precision", Value::integer(0)).as_integer();
  if (digits < 0 || digits > 20) unsupported("a precision outside 0 to 20");
  if (subject.is_whole()) return Value::integer(subject.as_integer());
  // In decimal, since scaling by a power of ten would round twice.
  return Value::real(parse_float(fmt::format("{:.{}f}", subject.as_real(), digits)).value());
}

// Sequences

// Follows a path such as "function.name" or "calls.0". A path of none gives the item itself.
Value follow(Value item, const Value& path, const Value& fallback = {}) {
  if (path.is(Type::kNone)) return item;
  const Values keys =
      path.is(Type::kString) ? split(path.as_text(), Value::string("."), -1) : Values{path};
  for (const Value& key : keys) {
    const bool is_index = key.is(Type::kString) && is_digits(key.as_text());
    item = subscript(item, is_index ? Value::integer(parse_integer(key.as_text()).value()) : key);
    if (!item.is_defined() && !fallback.is(Type::kNone)) item = fallback;
  }
  return item;
}

Value sort_key(const Value& item, const Value& path, bool is_case_sensitive) {
  Value key = follow(item, path);
  if (is_case_sensitive || !key.is(Type::kString)) return key;
  return Value::string(lower(key.as_text()));
}

// Items with equal keys keep their order.
Value sorted(const Values& items, bool is_reversed,
             const std::function<Value(const Value&)>& key_of) {
  using Order = bool (*)(const Value&, const Value&);
  const Order greater = [](const Value& a, const Value& b) { return less(b, a); };
  std::multimap<Value, Value, Order> ordered(is_reversed ? greater : less);
  for (const Value& item : items) ordered.emplace(key_of(item), item);
  Values result;
  for (const auto& entry : ordered) result.push_back(entry.second);
  return Value::list(std::move(result));
}

Value sort_items(const Value& subject, Arguments& arguments) {
  const bool is_reversed = arguments.take_flag("reverse");
  const bool is_case_sensitive = arguments.take_flag("case_sensitive");
  const Value given = arguments.take("attribute", Value());
  const Values paths =
      given.is(Type::kString) ? split(given.as_text(), Value::string(","), -1) : Values{given};
  return sorted(subject.iterate(), is_reversed, [&](const Value& item) {
    Values keys;
    for (const Value& path : paths) keys.push_back(sort_key(item, path, is_case_sensitive));
    return Value::list(std::move(keys));
  });
}

Value sort_entries(const Value& subject, Arguments& arguments) {
  const bool is_case_sensitive = arguments.take_flag("case_sensitive");
  const std::string by = to_text(arguments.take("by", Value::string("key")));
  const bool is_reversed = arguments.take_flag("reverse");
  if (by != "key" && by != "value") fail(kFault, "dictsort sorts by 'key' or by 'value'");
  return sorted(subject.as_dict().pairs(), is_reversed, [&](const Value& pair) {
    return sort_key(pair, Value::integer(by == "key" ? 0 : 1), is_case_sensitive);
  });
}

template <bool IsLargest>
Value extreme(const Value& subject, Arguments& arguments) {
  const bool is_case_sensitive = arguments.take_flag("case_sensitive");
  const Value path = arguments.take("attribute", Value());
  const Value ranked = sorted(subject.iterate(), IsLargest, [&](const Value& item) {
    return sort_key(item, path, is_case_sensitive);
  });
  return subscript(ranked, Value::integer(0));
}

Value unique_items(const Value& subject, Arguments& arguments) {
  const bool is_case_sensitive = arguments.take_flag("case_sensitive");
  const Value path = arguments.take("attribute", Value());
  Dict seen;
  Values kept;
  for (const Value& item : subject.iterate()) {
    seen.set(sort_key(item, path, is_case_sensitive), Value());
    if (seen.entries().size() > kept.size()) kept.push_back(item);
  }
  return iterator(std::move(kept));
}

Value join_items(const Value& subject, Arguments& arguments) {
  const std::string between = to_text(arguments.take("d", Value::string("")));
  const Value path = arguments.take("attribute", Value());
  std::string text;
  std::string_view separator;
  for (const Value& item : subject.iterate()) {
    append(text, std::exchange(separator, between));
    append(text, to_text(follow(item, path)));
  }
  return Value::string(text);
}

Value sum_items(const Value& subject, Arguments& arguments) {
  const Value path = arguments.take("attribute", Value());
  Value total = arguments.take("start", Value::integer(0));
  for (const Value& item : subject.iterate()) total = add(total, follow(item, path));
  return total;
}

// To `map` and `select`, whatever is false is empty.
Values items_if_any(const Value& subject) {
  return subject.is_true() ? subject.iterate() : Values();
}

Value map_items(const Value& subject, Arguments& arguments) {
  Values items = items_if_any(subject);
  if (arguments.has_positional()) {
    const Value filter = arguments.take("filter");
    const Arguments rest = arguments.take_rest();
    for (Value& item : items) item = apply_filter(filter.as_text(), item, rest);
  } else {
    const Value path = arguments.take("attribute");
    const Value fallback = arguments.take("default", Value());
    for (Value& item : items) item = follow(item, path, fallback);
  }
  return iterator(std::move(items));
}

// Keeps the items for which a test of what is at `path` gives `wanted`.
Value keep_items(const Value& subject, const Value& path, bool wanted, Arguments& arguments) {
  const std::optional<Value> test = arguments.take_if_given("test");
  const Arguments rest = arguments.take_rest();
  Values kept;
  for (const Value& item : items_if_any(subject)) {
    const Value tested = follow(item, path);
    const bool passes = test ? apply_test(test->as_text(), tested, rest) : tested.is_true();
    if (passes == wanted) kept.push_back(item);
  }
  return iterator(std::move(kept));
}

template <bool Wanted>
Value select_items(const Value& subject, Arguments& arguments) {
  return keep_items(subject, Value(), Wanted, arguments);
}

template <bool Wanted>
Value select_by_attribute(const Value& subject, Arguments& arguments) {
  return keep_items(subject, arguments.take("attribute"), Wanted, arguments);
}

Value to_list(const Value& subject, Arguments& /*arguments*/) {
  return Value::list(subject.iterate());
}

Value first_item(const Value& subject, Arguments& arguments) {
  return subscript(to_list(subject, arguments), Value::integer(0));
}

Value last_item(const Value& subject, Arguments& arguments) {
  if (subject.is(Type::kIterator)) subject.reject("a list");
  const Value whole = subject.is(Type::kString) ? subject : to_list(subject, arguments);
  return subscript(whole, Value::integer(-1));
}

Value reverse_items(const Value& subject, Arguments& /*arguments*/) {
  if (subject.is(Type::kString)) return slice(subject, Value(), Value(), Value::integer(-1));
  Values items = subject.iterate();
  std::ranges::reverse(items);
  return Value::sequence(subject.is(Type::kIterator) ? Type::kList : Type::kIterator,
                         std::move(items));
}

Value entries_of(const Value& subject, Arguments& /*arguments*/) {
  return iterator(subject.is_defined() ? subject.as_dict().pairs() : Values());
}

Value length_of(const Value& subject, Arguments& /*arguments*/) {
  return Value::integer(subject.length());
}

Value or_default(const Value& subject, Arguments& arguments) {
  const Value fallback = arguments.take("default_value", Value::string(""));
  const bool replaces_false = arguments.take_flag("boolean");
  return (replaces_false ? subject.is_true() : subject.is_defined()) ? subject : fallback;
}

Filter find_filter(std::string_view name) {
  static const std::map<std::string_view, Filter> kFilters = {
      {"abs", absolute},
      {"capitalize", change_case<capitalize>},
      {"count", length_of},
      {"d", or_default},
      {"default", or_default},
      {"dictsort", sort_entries},
      {"e", escape},
      {"escape", escape},
      {"first", first_item},
      {"float", to_float},
      {"format", format_text},
      {"indent", indent},
      {"int", to_integer},
      {"items", entries_of},
      {"join", join_items},
      {"last", last_item},
      {"length", length_of},
      {"list", to_list},
      {"lower", change_case<lower>},
      {"map", map_items},
      {"max", extreme<true>},
      {"min", extreme<false>},
      {"reject", select_items<false>},
      {"rejectattr", select_by_attribute<false>},
      {"replace", replace_text},
      {"reverse", reverse_items},
      {"round", round_number},
      {"safe", mark_safe},
      {"select", select_items<true>},
      {"selectattr", select_by_attribute<true>},
      {"sort", sort_items},
      {"string", stringify},
      {"sum", sum_items},
      {"title", title_words},
      {"tojson", to_json},
      {"trim", trim},
      {"unique", unique_items},
      {"upper", change_case<upper>},
  };
  const auto found = kFilters.find(name);
  if (found == kFilters.end()) unsupported(fmt::format("the filter '{}'", name));
  return found->second;
}

// Tests

bool is_iterable(const Value& value) {
  return value.has_items() || value.is(Type::kString) || value.is(Type::kDict) ||
         !value.is_defined();
}

bool has_remainder(const Value& number, const Value& divisor, int64_t remainder) {
  return equal(modulo(number, divisor), Value::integer(remainder));
}

bool is_same(const Value& a, const Value& b) {
  if (a.type() != b.type()) return false;
  if (a.is(Type::kNone) || a.is(Type::kBoolean)) return equal(a, b);
  if (a.is(Type::kList) || a.is(Type::kDict) || a.is(Type::kObject))
    return a.shares_content_with(b);
  unsupported(fmt::format("the identity of {}", a.type_name()));  // it depends on Python's caches
}

Operator find_comparison(std::string_view test) {
  static const std::map<std::string_view, std::string_view> kSymbols = {
      {"==", "=="},         {"eq", "=="}, {"equalto", "=="}, {"!=", "!="},
      {"ne", "!="},         {"<", "<"},   {"lt", "<"},       {"lessthan", "<"},
      {"<=", "<="},         {"le", "<="}, {">", ">"},        {"gt", ">"},
      {"greaterthan", ">"}, {">=", ">="}, {"ge", ">="},      {"in", "in"}};
  const auto found = kSymbols.find(test);
  if (found == kSymbols.end()) unsupported(fmt::format("the test '{}'", test));
  return find_operator(found->second);
}

bool passes_test(std::string_view name, const Value& value, Arguments& arguments) {
  if (name == "defined") return value.is_defined();
  if (name == "undefined") return !value.is_defined();
  if (name == "none") return value.is(Type::kNone);
  if (name == "boolean") return value.is(Type::kBoolean);
  if (name == "true") return value.is(Type::kBoolean) && value.is_true();
  if (name == "false") return value.is(Type::kBoolean) && !value.is_true();
  if (name == "integer") return value.is(Type::kInteger);
  if (name == "float") return value.is(Type::kFloat);
  if (name == "number") return value.is_number();
  if (name == "string") return value.is(Type::kString);
  if (name == "mapping") return value.is(Type::kDict);
  if (name == "iterable") return is_iterable(value);
  if (name == "sequence") {
    return is_iterable(value) && !value.is(Type::kView) && !value.is(Type::kIterator);
  }
  if (name == "callable") {
    return value.is(Type::kObject) ? value.as_object().is_callable() : !value.is_defined();
  }
  if (name == "even") return has_remainder(value, Value::integer(2), 0);
  if (name == "odd") return has_remainder(value, Value::integer(2), 1);
  if (name == "divisibleby") return has_remainder(value, arguments.take("num"), 0);
  if (name == "sameas") return is_same(value, arguments.take("other"));
  const Operator compare = find_comparison(name);
  return compare(value, arguments.take("other")).is_true();
}

}  // namespace

Value apply_filter(std::string_view name, const Value& subject, Arguments arguments) {
  spend_reading(subject);
  arguments.spend_reading();
  const Filter filter = find_filter(name);
  Value result = filter(subject, arguments);
  arguments.check_all_taken();
  return result;
}

bool apply_test(std::string_view name, const Value& subject, Arguments arguments) {
  arguments.spend_reading();
  const bool passes = passes_test(name, subject, arguments);
  arguments.check_all_taken();
  return passes;
}

}  // namespace linnet::jinja
