#include "text/jinja/strings.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>

#include "base/os/search.h"
#include "base/real_text.h"
#include "base/unicode.h"

namespace linnet::jinja {
namespace {

constexpr size_t kNowhere = std::string_view::npos;

bool is_continuation(char byte) { return (static_cast<uint8_t>(byte) & 0xC0) == 0x80; }
bool is_among(char32_t c, std::u32string_view set) { return set.find(c) != kNowhere; }
char32_t code_of(std::string_view character) { return from_utf8(character).front(); }

std::string reversed(std::string_view text) {
  std::u32string characters = decode(text);
  std::ranges::reverse(characters);
  return to_utf8(characters);
}

Values split_at_spaces(std::string_view text, int64_t limit) {
  const std::u32string characters = decode(text);
  const auto end = characters.end();
  Values words;
  for (auto start = characters.begin();;) {
    start = std::find_if_not(start, end, is_white_space);
    if (start == end) return words;
    const auto stop = std::ssize(words) == limit ? end : std::find_if(start, end, is_white_space);
    words.push_back(Value::string(to_utf8(std::u32string_view(start, stop))));
    start = stop;
  }
}

bool is_cased(char32_t c) {
  return is_lower_case(c) || is_upper_case(c) || to_lower_case(c) != c || to_upper_case(c) != c ||
         is_among(c, U"ªº");
}

bool is_case_ignorable(char32_t c) {
  const std::string_view category = general_category(c);
  return is_combining_mark(c) || category == "Cf" || category == "Lm" || category == "Sk" ||
         is_among(c, U"'.:\u00B7\u0387\u2018\u2019\u2024\u2027");
}

bool ends_word(std::u32string_view text, size_t at) {
  const auto before = std::find_if_not(text.rend() - at, text.rend(), is_case_ignorable);
  const auto* after = std::find_if_not(text.begin() + at + 1, text.end(), is_case_ignorable);
  return before != text.rend() && is_cased(*before) && (after == text.end() || !is_cased(*after));
}

std::u32string lower_at(std::u32string_view text, size_t at) {
  if (text[at] == U'İ') return U"i\u0307";
  if (text[at] == U'Σ' && ends_word(text, at)) return U"ς";
  return {to_lower_case(text[at])};
}

// Ligatures and some accented letters become several capitals, which utf8proc does not know.
void require_simple_capital(char32_t c) {
  constexpr std::array<std::array<char32_t, 2>, 12> kSpecial = {{{0x149, 0x149},
                                                                 {0x1C4, 0x1CC},
                                                                 {0x1F0, 0x1F3},
                                                                 {0x390, 0x390},
                                                                 {0x3B0, 0x3B0},
                                                                 {0x587, 0x587},
                                                                 {0x1E96, 0x1E9A},
                                                                 {0x1F50, 0x1F56},
                                                                 {0x1F80, 0x1FC7},
                                                                 {0x1FCC, 0x1FD7},
                                                                 {0x1FE2, 0x1FFC},
                                                                 {0xFB00, 0xFB17}}};
  for (const auto& [first, last] : kSpecial) {
    if (c < first) return;
    if (c <= last) unsupported(fmt::format("the capital of U+{:04X}", static_cast<uint32_t>(c)));
  }
}

std::u32string upper_of(char32_t c) {
  require_simple_capital(c);
  return c == U'ß' ? U"SS" : std::u32string{to_upper_case(c)};
}

std::u32string title_of(char32_t c) {
  const bool is_georgian = c >= 0x10D0 && c <= 0x10FF;  // has capitals, but starts no word with one
  if (is_georgian) return {c};
  return c == U'ß' ? U"Ss" : upper_of(c);
}

bool is_printable(char32_t c) {
  const char group = general_category(c).front();
  return c == ' ' || (group != 'C' && group != 'Z');
}

std::string escape_character(uint32_t c) {
  if (c == '\t') return "\\t";
  if (c == '\n') return "\\n";
  if (c == '\r') return "\\r";
  if (c <= 0xFF) return fmt::format("\\x{:02x}", c);
  return c <= 0xFFFF ? fmt::format("\\u{:04x}", c) : fmt::format("\\U{:08x}", c);
}

// Without the spaces, plus sign and underscores that Python allows and from_chars does not.
std::string bare_number(std::string_view text) {
  for (const char32_t c : decode(text)) {
    if (c > 0x7F && general_category(c) == "Nd") unsupported("a digit outside ASCII");
  }
  text = strip_left(strip_right(text));
  if (text.starts_with('+') && !text.starts_with("+-")) text.remove_prefix(1);
  std::string bare;
  for (size_t i = 0; i < text.size(); ++i) {
    const bool is_between_digits =
        i > 0 && i + 1 < text.size() && is_digit(text[i - 1]) && is_digit(text[i + 1]);
    if (text[i] != '_' || !is_between_digits) bare += text[i];
  }
  return bare;
}

template <typename Number>
std::optional<Number> parse_number(std::string_view text) {
  const std::string bare = bare_number(text);
  Number number = 0;
  const auto [end, error] = number_from_chars(bare.data(), bare.data() + bare.size(), number);
  if (error == std::errc::invalid_argument || end != bare.data() + bare.size()) return std::nullopt;
  if (error != std::errc()) unsupported("a number beyond 64 bits");
  return number;
}

}  // namespace

int64_t count_characters(std::string_view text) {
  return std::ssize(text) - std::ranges::count_if(text, is_continuation);
}

std::u32string decode(std::string_view text) {
  spend_bytes(text.size() * sizeof(char32_t));
  return from_utf8(text);
}

bool is_white_space(char32_t c) {
  if (c < 0x80) return (c >= '\t' && c <= '\r') || (c >= 0x1C && c <= ' ');
  return c == 0x85 || general_category(c).front() == 'Z';
}

std::string_view strip_left(std::string_view text) {
  for (std::string_view rest = text; !rest.empty(); text = rest) {
    if (!is_white_space(code_of(take_character(rest)))) break;
  }
  return text;
}

std::string_view strip_right(std::string_view text) {
  while (!text.empty()) {
    size_t last = text.size() - 1;
    while (is_continuation(text[last])) --last;
    if (!is_white_space(code_of(text.substr(last)))) break;
    text = text.substr(0, last);
  }
  return text;
}

std::string strip(std::string_view text, Ends ends, const Value& characters) {
  const bool is_spaces = characters.is(Type::kNone);
  const std::u32string set = is_spaces ? U"" : decode(characters.as_text());
  const auto is_stripped = [&](char32_t c) {
    spend_bytes(set.size());
    return is_spaces ? is_white_space(c) : is_among(c, set);
  };
  const std::u32string whole = decode(text);
  std::u32string_view kept = whole;
  while (ends != Ends::kRight && !kept.empty() && is_stripped(kept.front())) kept.remove_prefix(1);
  while (ends != Ends::kLeft && !kept.empty() && is_stripped(kept.back())) kept.remove_suffix(1);
  return to_utf8(kept);
}

size_t find_first(std::string_view text, std::string_view part) {
  if (part.empty()) return 0;
  if (text.size() < part.size()) return kNowhere;
  return os::find_bytes(text, part);
}

size_t find_last(std::string_view text, std::string_view part) {
  const size_t from_end = find_first(reversed(text), reversed(part));
  return from_end == kNowhere ? kNowhere : text.size() - from_end - part.size();
}

Values split(std::string_view text, const Value& separator, int64_t limit) {
  if (separator.is(Type::kNone)) return split_at_spaces(text, limit);
  const std::string& mark = separator.as_text();
  if (mark.empty()) fail(kFault, "a string cannot be split at an empty separator");
  Values parts;
  while (true) {
    const size_t end = std::ssize(parts) == limit ? kNowhere : find_first(text, mark);
    parts.push_back(Value::string(text.substr(0, end)));
    if (end == kNowhere) return parts;
    text.remove_prefix(end + mark.size());
  }
}

Values split_from_right(std::string_view text, const Value& separator, int64_t limit) {
  const auto mirror = [](const Value& value) { return Value::string(reversed(value.as_text())); };
  Values parts =
      split(reversed(text), separator.is(Type::kNone) ? separator : mirror(separator), limit);
  std::ranges::reverse(parts);
  for (Value& part : parts) part = mirror(part);
  return parts;
}

Values split_lines(std::string_view text, bool keep_ends) {
  const std::u32string whole = decode(text);
  Values lines;
  for (std::u32string_view rest = whole; !rest.empty();) {
    const size_t end =
        std::min(rest.find_first_of(U"\n\v\f\r\x1C\x1D\x1E\x85\u2028\u2029"), rest.size());
    const size_t next =
        std::min(end + (rest.substr(end).starts_with(U"\r\n") ? 2 : 1), rest.size());
    lines.push_back(Value::string(to_utf8(rest.substr(0, keep_ends ? next : end))));
    rest.remove_prefix(next);
  }
  return lines;
}

std::string replace(std::string_view text, std::string_view old, std::string_view with,
                    int64_t limit) {
  std::string result;
  for (int64_t count = 0; count != limit; ++count) {
    spend_step();
    const size_t at = find_first(text, old);
    if (at == kNowhere) break;
    append(result, text.substr(0, at));
    append(result, with);
    text.remove_prefix(at + old.size());
    if (text.empty()) break;
    if (old.empty()) append(result, take_character(text));  // which is found between any two
  }
  append(result, text);
  return result;
}

std::string lower(std::string_view text) {
  const std::u32string characters = decode(text);
  std::u32string result;
  for (size_t i = 0; i < characters.size(); ++i) result += lower_at(characters, i);
  return to_utf8(result);
}

std::string upper(std::string_view text) {
  std::u32string result;
  for (const char32_t c : decode(text)) result += upper_of(c);
  return to_utf8(result);
}

std::string capitalize(std::string_view text) {
  const std::u32string characters = decode(text);
  std::u32string result;
  for (size_t i = 0; i < characters.size(); ++i) {
    result += i == 0 ? title_of(characters[i]) : lower_at(characters, i);
  }
  return to_utf8(result);
}

std::string title(std::string_view text) {
  const std::u32string characters = decode(text);
  std::u32string result;
  for (size_t i = 0; i < characters.size(); ++i) {
    const bool is_in_word = i > 0 && is_cased(characters[i - 1]);
    result += is_in_word ? lower_at(characters, i) : title_of(characters[i]);
  }
  return to_utf8(result);
}

std::string quote(std::string_view text) {
  const char32_t mark = text.find('\'') != kNowhere && text.find('"') == kNowhere ? '"' : '\'';
  std::u32string result = {mark};
  for (const char32_t c : decode(text)) {
    if (c == mark || c == '\\') result += U'\\';
    result += is_printable(c) ? std::u32string{c} : decode(escape_character(c));
  }
  return to_utf8(result + mark);
}

std::string escape_html(std::string_view text) {
  std::string result = replace(text, "&", "&amp;", -1);
  result = replace(result, "<", "&lt;", -1);
  result = replace(result, ">", "&gt;", -1);
  result = replace(result, "'", "&#39;", -1);
  return replace(result, "\"", "&#34;", -1);
}

std::string format_percent(std::string_view pattern, const Values& values) {
  std::string result;
  size_t used = 0;
  for (size_t at = pattern.find('%'); at != kNowhere; at = pattern.find('%')) {
    append(result, pattern.substr(0, at));
    const std::string_view field = pattern.substr(at, 2);
    pattern.remove_prefix(at + field.size());
    if (field == "%%") {
      append(result, "%");
      continue;
    }
    if (used == values.size()) fail(kFault, "a format has more fields than values");
    const Value& value = values[used++];
    if (field == "%s") {
      append(result, to_text(value));
    } else if (field == "%r") {
      append(result, repr(value));
    } else if (field == "%d") {
      append(result, std::to_string(value.as_integer()));
    } else {
      unsupported("a format other than %s, %r and %d");
    }
  }
  if (used < values.size()) fail(kFault, "a format has fewer fields than values");
  append(result, pattern);
  return result;
}

std::string format_braces(std::string_view pattern, Arguments& arguments) {
  Dict values;
  int64_t position = 0;
  for (const Value& value : arguments.take_positional()) {
    values.set(Value::string(std::to_string(position++)), value);
  }
  for (const auto& [name, value] : arguments.take_named()) values.set(Value::string(name), value);

  std::string result;
  position = 0;
  for (size_t at = 0; (at = pattern.find_first_of("{}")) != kNowhere;) {
    append(result, pattern.substr(0, at));
    pattern.remove_prefix(at);
    if (pattern.starts_with("{{") || pattern.starts_with("}}")) {
      append(result, pattern.substr(0, 1));
      pattern.remove_prefix(2);
      continue;
    }
    const size_t end = pattern.find('}');
    if (end == 0 || end == kNowhere) fail(kFault, "a format has a brace without its pair");
    const std::string name(end == 1 ? std::to_string(position++) : pattern.substr(1, end - 1));
    if (name.find_first_of(":!.[") != kNowhere)
      unsupported("a format other than {}, {0} and {name}");
    const Value* value = values.find(Value::string(name));
    if (value == nullptr) fail(kFault, "a format has no value for {{{}}}", name);
    append(result, to_text(*value));
    pattern.remove_prefix(end + 1);
  }
  append(result, pattern);
  return result;
}

std::optional<int64_t> parse_integer(std::string_view text) { return parse_number<int64_t>(text); }
std::optional<double> parse_float(std::string_view text) { return parse_number<double>(text); }

}  // namespace linnet::jinja
