#include "base/unicode.h"

#include <utf8proc.h>

#include <array>
#include <cstdlib>
#include <memory>

#include "base/error.h"

namespace linnet {
namespace {

utf8proc_category_t category(char32_t c) { return utf8proc_category(static_cast<int32_t>(c)); }

bool in_categories(char32_t c, utf8proc_category_t first, utf8proc_category_t last) {
  return category(c) >= first && category(c) <= last;
}

std::u32string normalized(std::u32string_view text, utf8proc_option_t form) {
  const std::string bytes = to_utf8(text);
  uint8_t* result = nullptr;
  const auto size = utf8proc_map(reinterpret_cast<const uint8_t*>(bytes.data()), std::ssize(bytes),
                                 &result, form);
  const std::unique_ptr<uint8_t, decltype(&std::free)> owner(result, std::free);
  if (size < 0) fail(ErrorCode::kRuntime, "cannot normalise text: {}", utf8proc_errmsg(size));
  return from_utf8({reinterpret_cast<const char*>(result), static_cast<size_t>(size)});
}

}  // namespace

std::string to_utf8(std::u32string_view text) {
  std::string bytes;
  for (const char32_t c : text) {
    std::array<uint8_t, 4> encoded{};
    const auto size = utf8proc_encode_char(static_cast<int32_t>(c), encoded.data());
    bytes.append(encoded.begin(), encoded.begin() + size);
  }
  return bytes;
}

std::u32string from_utf8(std::string_view text) {
  std::u32string decoded;
  while (!text.empty()) {
    int32_t c = 0;
    const auto size =
        utf8proc_iterate(reinterpret_cast<const uint8_t*>(text.data()), std::ssize(text), &c);
    if (size > 0) decoded += static_cast<char32_t>(c);
    text.remove_prefix(size > 0 ? static_cast<size_t>(size) : 1);
  }
  return decoded;
}

std::u32string composed(std::u32string_view text) { return normalized(text, UTF8PROC_COMPOSE); }

std::u32string decomposed(std::u32string_view text) { return normalized(text, UTF8PROC_DECOMPOSE); }

std::u32string compatible(std::u32string_view text) {
  return normalized(text, static_cast<utf8proc_option_t>(UTF8PROC_COMPOSE | UTF8PROC_COMPAT));
}

bool is_utf8(std::string_view text) { return to_utf8(from_utf8(text)).size() == text.size(); }

std::string_view take_character(std::string_view& text) {
  utf8proc_int32_t code = 0;
  const auto size = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()),
                                     std::ssize(text), &code);
  const std::string_view character = size > 0 ? text.substr(0, size) : "\uFFFD";
  text.remove_prefix(size > 0 ? size : 1);
  return character;
}

std::string_view general_category(char32_t c) {
  return utf8proc_category_string(static_cast<int32_t>(c));
}

bool is_code_point(char32_t c) { return utf8proc_codepoint_valid(static_cast<int32_t>(c)); }

bool is_space(char32_t c) { return in_categories(c, UTF8PROC_CATEGORY_ZS, UTF8PROC_CATEGORY_CC); }

bool is_letter_or_digit(char32_t c) {
  return in_categories(c, UTF8PROC_CATEGORY_LU, UTF8PROC_CATEGORY_LO) ||
         in_categories(c, UTF8PROC_CATEGORY_ND, UTF8PROC_CATEGORY_NO);
}

bool is_upper_case(char32_t c) { return category(c) == UTF8PROC_CATEGORY_LU; }

bool is_lower_case(char32_t c) { return category(c) == UTF8PROC_CATEGORY_LL; }

bool is_caseless_letter(char32_t c) { return category(c) == UTF8PROC_CATEGORY_LO; }

bool is_combining_mark(char32_t c) {
  return in_categories(c, UTF8PROC_CATEGORY_MN, UTF8PROC_CATEGORY_ME);
}

char32_t to_lower_case(char32_t c) {
  return static_cast<char32_t>(utf8proc_tolower(static_cast<int32_t>(c)));
}

char32_t to_upper_case(char32_t c) {
  return static_cast<char32_t>(utf8proc_toupper(static_cast<int32_t>(c)));
}

}  // namespace linnet
