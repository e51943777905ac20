#pragma once

#include <filesystem>
#include <string>

namespace linnet {

// The value of an environment variable; empty if it is not set.
std::string environment(const char* name);

// Service files and .env files pass "~" on unexpanded.
std::filesystem::path expand_home(const std::string& path);

// Where programs keep their caches. Relative for a user who has no home.
std::filesystem::path user_cache_folder();

}  // namespace linnet
