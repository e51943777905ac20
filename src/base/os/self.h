// This process, and the program or shared library that holds this code.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string>

namespace linnet::os {

// Both are absolute, or empty if unknown, as on the web.
std::filesystem::path own_file();
std::filesystem::path program_file();

// The linker's hash of own_file(). Empty if it made none.
const std::string& build_id();

int64_t process_id();

}  // namespace linnet::os
