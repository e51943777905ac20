#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/os/system.h"

namespace linnet::os {

inline constexpr bool kHasSharedLibraries = kSystem != System::kWeb;

// False for a name in the style of another system's libraries: .so, .dylib, a framework or .dll.
bool suits_this_system(std::string_view library_name);

// A name without a folder is looked for among the system's libraries. The library is never closed.
// Null on failure, and library_error() on the same thread then says why.
void* open_library(const std::filesystem::path& name);
std::string library_error();

// Null if it has none of that name.
void* find_symbol(void* library, const char* name);

}  // namespace linnet::os
