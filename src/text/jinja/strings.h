// What Python does with strings, on valid UTF-8.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

#include "text/jinja/value.h"

namespace linnet::jinja {

int64_t count_characters(std::string_view text);
std::u32string decode(std::string_view text);  // spends for the work on each character

bool is_white_space(char32_t c);
std::string_view strip_left(std::string_view text);
std::string_view strip_right(std::string_view text);

enum class Ends : uint8_t { kLeft, kRight, kBoth };
// Removes any of a string's `characters`, or white space if that is none.
std::string strip(std::string_view text, Ends ends, const Value& characters);

// These two give an offset in bytes, or npos, in linear time.
size_t find_first(std::string_view text, std::string_view part);
size_t find_last(std::string_view text, std::string_view part);

// A negative `limit` is no limit. A `separator` of none is any run of white space.
Values split(std::string_view text, const Value& separator, int64_t limit);
Values split_from_right(std::string_view text, const Value& separator, int64_t limit);
Values split_lines(std::string_view text, bool keep_ends);
std::string replace(std::string_view text, std::string_view old, std::string_view with,
                    int64_t limit);

std::string lower(std::string_view text);
std::string upper(std::string_view text);
std::string capitalize(std::string_view text);
std::string title(std::string_view text);  // the method, which starts a word after any non-letter

std::string quote(std::string_view text);  // repr()
std::string escape_html(std::string_view text);

// `pattern % values` with %s, %r, %d and %%, and `pattern.format(...)` with {}, {0} and {name}.
std::string format_percent(std::string_view pattern, const Values& values);
std::string format_braces(std::string_view pattern, Arguments& arguments);

// As int() and float() read them.
std::optional<int64_t> parse_integer(std::string_view text);
std::optional<double> parse_float(std::string_view text);

inline bool is_digit(char c) { return c >= '0' && c <= '9'; }
inline bool is_digits(std::string_view text) {
  return !text.empty() && text.find_first_not_of("0123456789") == std::string_view::npos;
}

}  // namespace linnet::jinja
