#pragma once

#include "base/shared_library.h"

// In a struct whose first member is a SharedLibrary called `library`: a member that points to one
// of its functions, with the name and the type that the library's header gives it.
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is declared here
#define LINNET_LIBRARY_FUNCTION(name) decltype(&::name) name = library.find<decltype(::name)>(#name)
