#pragma once

#include <filesystem>

namespace linnet::os {

// Empty for a user who has none.
std::filesystem::path home_folder();

// Where caches go unless a variable says otherwise. On every desktop that is ~/.cache, as Hugging
// Face's tools have it. Relative if there is no such place.
std::filesystem::path cache_folder();

// For temporary files that should be on a disk, and not in memory.
std::filesystem::path large_temporary_folder();

}  // namespace linnet::os
