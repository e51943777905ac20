#pragma once

#include <cstddef>
#include <string_view>

namespace linnet::os {

// As text.find(part), but without its quadratic time on repetitive text. `part` is not empty.
size_t find_bytes(std::string_view text, std::string_view part);

}  // namespace linnet::os
