#pragma once

#include <cstddef>
#include <optional>

namespace linnet::os {

// Whether it is a terminal that obeys ANSI's escape sequences.
bool is_terminal(int descriptor);

std::optional<size_t> terminal_columns(int descriptor);

}  // namespace linnet::os
