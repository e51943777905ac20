#pragma once

#include <string_view>

namespace linnet {

// Tells the user, on stderr, of something that did not stop the work.
void warn(std::string_view message);

}  // namespace linnet
