#pragma once

#include <initializer_list>
#include <string>
#include <type_traits>

#include "base/shared_library.h"

namespace linnet::gpu {

// A library that systems seldom have. It is sought in the folder LINNET_GPU_LIBRARIES, beside
// Linnet's own binary, in CUDA's usual folder, and then wherever the system looks.
SharedLibrary open_optional_library(std::initializer_list<const char*> names, std::string package);

// The drivers' headers are not needed to build. In a struct whose first member is a SharedLibrary
// called `library`, this declares a pointer to one of its functions.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are declared here
#define LINNET_DRIVER_FUNCTION(member, symbol, ...) \
  std::add_pointer_t<__VA_ARGS__> member = library.find<__VA_ARGS__>(symbol)

}  // namespace linnet::gpu
