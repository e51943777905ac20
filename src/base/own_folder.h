#pragma once

#include <filesystem>

namespace linnet {

// The folder of the program or shared library that this code is in, or empty if that is unknown.
std::filesystem::path own_folder();

}  // namespace linnet
