#pragma once

#include <charconv>
#include <concepts>

namespace linnet {

// std::from_chars, which libc++ has only for integers.
std::from_chars_result number_from_chars(const char* first, const char* last, double& number,
                                         std::chars_format format = std::chars_format::general);

template <std::integral Integer>
std::from_chars_result number_from_chars(const char* first, const char* last, Integer& number) {
  return std::from_chars(first, last, number);
}

}  // namespace linnet
