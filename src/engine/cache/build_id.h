#pragma once

#include <string>

namespace linnet::cache {

// The linker's hash of the program or library that holds this code. Empty if it made none.
const std::string& build_id();

}  // namespace linnet::cache
