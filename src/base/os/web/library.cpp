#include "base/os/library.h"

namespace linnet::os {

void* open_library(const std::filesystem::path& /*name*/) { return nullptr; }

std::string library_error() { return "there are no shared libraries on the web"; }

void* find_symbol(void* /*library*/, const char* /*name*/) { return nullptr; }

}  // namespace linnet::os
