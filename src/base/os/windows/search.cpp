#include "base/os/search.h"

#include <vector>

namespace linnet::os {

// The C library has no memmem. This is the search of Knuth, Morris and Pratt.
size_t find_bytes(std::string_view text, std::string_view part) {
  // For each prefix of `part`, by its last position: the longest shorter one that ends it.
  std::vector<size_t> borders(part.size());
  const auto extended = [&](size_t matched, char next) {
    while (matched > 0 && part[matched] != next) matched = borders[matched - 1];
    return part[matched] == next ? matched + 1 : 0;
  };
  for (size_t at = 1; at < part.size(); ++at) borders[at] = extended(borders[at - 1], part[at]);
  size_t matched = 0;
  for (size_t at = 0; at < text.size(); ++at) {
    matched = extended(matched, text[at]);
    if (matched == part.size()) return at + 1 - matched;
  }
  return std::string_view::npos;
}

}  // namespace linnet::os
