// Changes that keep an input's structure, which libFuzzer's own seldom do.
#pragma once

#include <random>
#include <string>
#include <string_view>

namespace linnet::fuzz {

using Random = std::minstd_rand;

// Changes, drops or repeats one field at any depth, and mends the lengths around it.
std::string with_changed_field(std::string_view protobuf, Random& random);

// Puts a small or an extreme number in place of one that is written in digits.
std::string with_changed_number(std::string_view text, Random& random);

}  // namespace linnet::fuzz
