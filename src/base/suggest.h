// "Did you mean ...?" for a name that matches nothing.
#pragma once

#include <cstddef>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace linnet {

// The fewest insertions, deletions, replacements and swaps of neighbouring bytes that turn one
// text into the other.
size_t edit_distance(std::string_view a, std::string_view b);

// Up to `limit` of `candidates`, nearest first: those a few edits away from `name` and those that
// contain it, ignoring the case of ASCII letters.
std::vector<std::string> near_names(std::string_view name, std::span<const std::string> candidates,
                                    size_t limit = 3);

// The near names as "did you mean a, b or c?", or nothing if there are none.
std::string did_you_mean(std::string_view name, std::span<const std::string> candidates);

}  // namespace linnet
