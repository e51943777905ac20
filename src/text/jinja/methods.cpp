// The methods of strings, lists and dicts, and the global functions.
#include <algorithm>
#include <array>
#include <ctime>

#include "base/os/clock.h"
#include "text/jinja/builtins.h"
#include "text/jinja/operators.h"
#include "text/jinja/strings.h"

namespace linnet::jinja {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

using Method = Value (*)(const Value& self, Arguments& arguments);

// What Python defines for one type. The lists of names have a space on each side of each.
struct Members {
  std::map<std::string_view, Method> supported;
  std::string_view others;
  std::string_view mutating;
};

bool is_listed(std::string_view name, std::string_view names) {
  return name.size() < names.size() && name.find(' ') == kNowhere &&
         names.find(fmt::format(" {} ", name)) != kNowhere;
}

Value unsupported_function(std::string_view name) {
  return Value::function(
      [call = std::string(name) + "()"](Arguments& /*arguments*/) -> Value { unsupported(call); });
}

template <std::string (*Change)(std::string_view)>
Value change_case(const Value& self, Arguments& /*arguments*/) {
  return Value::string(Change(self.as_text()));
}

template <Ends Which>
Value strip_ends(const Value& self, Arguments& arguments) {
  return Value::string(strip(self.as_text(), Which, arguments.take("chars", Value())));
}

template <Values (*Split)(std::string_view, const Value&, int64_t)>
Value split_text(const Value& self, Arguments& arguments) {
  const Value separator = arguments.take("sep", Value());
  const int64_t limit = arguments.take("maxsplit", Value::integer(-1)).as_integer();
  return Value::list(Split(self.as_text(), separator, limit));
}

template <size_t (*Find)(std::string_view, std::string_view)>
Value find_text(const Value& self, Arguments& arguments) {
  const std::string_view text = self.as_text();
  const size_t offset = Find(text, arguments.take("sub").as_text());
  return Value::integer(offset == kNowhere ? -1 : count_characters(text.substr(0, offset)));
}

template <Ends Which>
bool has_affix(std::string_view text, const Value& affix) {
  spend_step();
  spend_reading(affix);
  return Which == Ends::kLeft ? text.starts_with(affix.as_text()) : text.ends_with(affix.as_text());
}

template <Ends Which>
Value has_any_affix(const Value& self, Arguments& arguments) {
  const Value given = arguments.take("affix");
  const Values affixes = given.is(Type::kTuple) ? given.iterate() : Values{given};
  return Value::boolean(std::ranges::any_of(
      affixes, [&](const Value& affix) { return has_affix<Which>(self.as_text(), affix); }));
}

template <Ends Which>
Value remove_affix(const Value& self, Arguments& arguments) {
  const std::string_view text = self.as_text();
  const Value affix = arguments.take("affix");
  if (!has_affix<Which>(text, affix)) return self;
  const size_t size = affix.as_text().size();
  return Value::string(text.substr(Which == Ends::kLeft ? size : 0, text.size() - size));
}

Value count_text(const Value& self, Arguments& arguments) {
  const Value part = arguments.take("sub");
  if (part.as_text().empty()) return Value::integer(self.length() + 1);
  return Value::integer(std::ssize(split(self.as_text(), part, -1)) - 1);
}

Value replace_text(const Value& self, Arguments& arguments) {
  const Value old = arguments.take("old");
  const Value with = arguments.take("new");
  const int64_t limit = arguments.take("count", Value::integer(-1)).as_integer();
  return Value::string(replace(self.as_text(), old.as_text(), with.as_text(), limit));
}

Value join_texts(const Value& self, Arguments& arguments) {
  std::string text;
  std::string_view separator;
  for (const Value& item : arguments.take("iterable").iterate()) {
    append(text, std::exchange(separator, self.as_text()));
    append(text, item.as_text());
  }
  return Value::string(text);
}

Value format_text(const Value& self, Arguments& arguments) {
  return Value::string(format_braces(self.as_text(), arguments));
}

Value lines_of(const Value& self, Arguments& arguments) {
  return Value::list(split_lines(self.as_text(), arguments.take_flag("keepends")));
}

Value count_items(const Value& self, Arguments& arguments) {
  const Value wanted = arguments.take("value");
  return Value::integer(
      std::ranges::count_if(self.items(), [&](const Value& item) { return equal(item, wanted); }));
}

Value index_of_item(const Value& self, Arguments& arguments) {
  const Value wanted = arguments.take("value");
  for (int64_t index = 0; index < self.length(); ++index) {
    if (equal(self.items()[index], wanted)) return Value::integer(index);
  }
  fail(kFault, "index() does not find the value");
}

Value get_entry(const Value& self, Arguments& arguments) {
  const Value* found = self.as_dict().find(arguments.take("key"));
  const Value fallback = arguments.take("default", Value());
  return found != nullptr ? *found : fallback;
}

Value view_keys(const Value& self, Arguments& /*arguments*/) {
  return Value::sequence(Type::kView, self.iterate());
}

Value view_values(const Value& self, Arguments& /*arguments*/) {
  Values values;
  for (const Dict::Entry& entry : self.as_dict().entries()) values.push_back(entry.second);
  return Value::sequence(Type::kView, std::move(values));
}

Value view_items(const Value& self, Arguments& /*arguments*/) {
  return Value::sequence(Type::kView, self.as_dict().pairs());
}

const Members& members_of(Type type) {
  static const Members kString = {{{"capitalize", change_case<capitalize>},
                                   {"count", count_text},
                                   {"endswith", has_any_affix<Ends::kRight>},
                                   {"find", find_text<find_first>},
                                   {"format", format_text},
                                   {"join", join_texts},
                                   {"lower", change_case<lower>},
                                   {"lstrip", strip_ends<Ends::kLeft>},
                                   {"removeprefix", remove_affix<Ends::kLeft>},
                                   {"removesuffix", remove_affix<Ends::kRight>},
                                   {"replace", replace_text},
                                   {"rfind", find_text<find_last>},
                                   {"rsplit", split_text<split_from_right>},
                                   {"rstrip", strip_ends<Ends::kRight>},
                                   {"split", split_text<split>},
                                   {"splitlines", lines_of},
                                   {"startswith", has_any_affix<Ends::kLeft>},
                                   {"strip", strip_ends<Ends::kBoth>},
                                   {"title", change_case<title>},
                                   {"upper", change_case<upper>}},
                                  " casefold center encode expandtabs format_map index isalnum "
                                  "isalpha isascii isdecimal isdigit"
                                  " isidentifier islower isnumeric isprintable isspace istitle "
                                  "isupper ljust maketrans partition"
                                  " rindex rjust rpartition swapcase translate zfill "};
  static const Members kTuple = {{{"count", count_items}, {"index", index_of_item}}};
  static const Members kList = {kTuple.supported, " copy ",
                                " append clear extend insert pop remove reverse sort "};
  static const Members kDict = {
      {{"get", get_entry}, {"items", view_items}, {"keys", view_keys}, {"values", view_values}},
      " copy fromkeys ",
      " clear pop popitem setdefault update "};
  static const Members kNone;

  switch (type) {
    case Type::kString:
      return kString;
    case Type::kList:
      return kList;
    case Type::kTuple:
    case Type::kRange:
      return kTuple;
    case Type::kDict:
      return kDict;
    default:
      return kNone;
  }
}

// Attributes that are not methods, and so cannot wait for a call to be refused.
bool is_unsupported_field(const Value& subject, std::string_view name) {
  if (subject.is_number()) return is_listed(name, " real imag numerator denominator ");
  return subject.is(Type::kRange) && is_listed(name, " start stop step ");
}

Value make_range(Arguments& arguments) {
  const Value first = arguments.take("stop");
  const bool has_start = arguments.has_positional();
  const int64_t start = has_start ? first.as_integer() : 0;
  const int64_t stop = (has_start ? arguments.take("stop") : first).as_integer();
  const int64_t step = arguments.take("step", Value::integer(1)).as_integer();
  if (step == 0) fail(kFault, "a range has a step of 0");
  Values numbers;
  for (int64_t number = start; step > 0 ? number < stop : number > stop;) {
    if (std::ssize(numbers) == kMaxRange) fail(kFault, "a range is longer than {}", kMaxRange);
    numbers.push_back(Value::integer(number));
    if (__builtin_add_overflow(number, step, &number)) break;
  }
  return Value::sequence(Type::kRange, std::move(numbers));
}

Value raise_exception(Arguments& arguments) {
  fail(kFault, "the template refuses the conversation: {}", to_text(arguments.take("message")));
}

Value strftime_now(Arguments& arguments) {
  // Python has its own ideas about the others, such as %f and %z.
  constexpr std::string_view kFields = "aAbBcCdDeFgGhHIjklmMnprRStTuUVwWxXyY%";
  const std::tm now = os::local_time(std::time(nullptr));

  const Value format = arguments.take("format");
  std::string_view rest = format.as_text();
  std::string text;
  for (size_t at = rest.find('%'); at != kNowhere; at = rest.find('%')) {
    spend_step();
    const std::string field(rest.substr(at, rest.substr(at).starts_with("%-") ? 3 : 2));
    if (field == "%" || kFields.find(field.back()) == kNowhere)
      unsupported("this format of a time");
    std::array<char, 128> written{};
    append(text, rest.substr(0, at));
    append(text,
           {written.data(), std::strftime(written.data(), written.size(), field.c_str(), &now)});
    rest.remove_prefix(at + field.size());
  }
  append(text, rest);
  return Value::string(text);
}

}  // namespace

std::optional<Value> find_method(const Value& subject, std::string_view name) {
  const Members& members = members_of(subject.type());
  if (const auto found = members.supported.find(name); found != members.supported.end()) {
    if (subject.is_markup()) unsupported("a method of a string marked as safe");
    const auto bound = [subject, method = found->second](Arguments& arguments) {
      spend_reading(subject);
      arguments.spend_reading();
      return method(subject, arguments);
    };
    return Value::function(bound, subject.depth());
  }
  if (is_listed(name, members.others)) return unsupported_function(name);
  if (is_listed(name, members.mutating)) {
    return Value::undefined(fmt::format("{}() may not change {}", name, subject.type_name()));
  }
  if (is_unsupported_field(subject, name)) unsupported(fmt::format("the attribute '{}'", name));
  return std::nullopt;
}

std::optional<Value> find_function(std::string_view name) {
  if (name == "range") return Value::function(make_range);
  if (name == "raise_exception") return Value::function(raise_exception);
  if (name == "strftime_now") return Value::function(strftime_now);
  if (name == "dict") {
    return Value::function([](Arguments& arguments) { return Value::dict(make_dict(arguments)); });
  }
  if (is_listed(name, " cycler joiner lipsum self ")) return unsupported_function(name);
  return std::nullopt;
}

Dict make_dict(Arguments& arguments) {
  Dict dict;
  if (arguments.has_positional()) {
    const Value source = arguments.take("iterable");
    source.require_defined();
    for (const Value& entry :
         source.is(Type::kDict) ? source.as_dict().pairs() : source.iterate()) {
      const Values pair = entry.iterate();
      if (pair.size() != 2) fail(kFault, "a dict is made of pairs, not of {} values", pair.size());
      dict.set(pair[0], pair[1]);
    }
  }
  for (const auto& [name, value] : arguments.take_named()) dict.set(Value::string(name), value);
  return dict;
}

}  // namespace linnet::jinja
