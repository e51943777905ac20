// The little of Unicode that speech and string tensors need, over utf8proc.
#pragma once

#include <string>
#include <string_view>

namespace linnet {

std::string to_utf8(std::u32string_view text);
std::u32string from_utf8(std::string_view text);  // drops bytes that are not UTF-8

std::u32string composed(std::u32string_view text);    // NFC
std::u32string decomposed(std::u32string_view text);  // NFD
std::u32string compatible(std::u32string_view text);  // NFKC

bool is_utf8(std::string_view text);

// Removes the first character of a text that has one. A byte that is not UTF-8 gives U+FFFD.
std::string_view take_character(std::string_view& text);

std::string_view general_category(char32_t c);  // "Lu", "Nd"
bool is_code_point(char32_t c);
bool is_space(char32_t c);  // of any width, or a control character
bool is_letter_or_digit(char32_t c);
bool is_upper_case(char32_t c);
bool is_lower_case(char32_t c);
bool is_caseless_letter(char32_t c);  // as in Chinese, Thai or Arabic
bool is_combining_mark(char32_t c);
char32_t to_lower_case(char32_t c);
char32_t to_upper_case(char32_t c);

}  // namespace linnet
