#include "base/real_text.h"

#ifndef __cpp_lib_to_chars
#include <fast_float/fast_float.h>

#include <algorithm>
#include <cmath>
#endif

namespace linnet {

std::from_chars_result number_from_chars(const char* first, const char* last, double& number,
                                         std::chars_format format) {
#ifdef __cpp_lib_to_chars
  return std::from_chars(first, last, number, format);
#else
  double read = 0;
  const auto [end, error] = fast_float::from_chars(
      first, last, read,
      format == std::chars_format::fixed ? fast_float::fixed : fast_float::general);
  if (error != std::errc()) return {end, error};
  // Its older versions round to zero or infinity, where the standard reports that.
  const char* exponent = std::find_if(first, end, [](char c) { return c == 'e' || c == 'E'; });
  const bool has_digits = std::any_of(first, exponent, [](char c) { return c >= '1' && c <= '9'; });
  if (has_digits && (read == 0 || std::isinf(read))) return {end, std::errc::result_out_of_range};
  number = read;
  return {end, error};
#endif
}

}  // namespace linnet
