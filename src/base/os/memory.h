#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>

#include "base/os/system.h"

namespace linnet::os {

// Whether prefer_huge_pages() can have an effect.
inline constexpr bool kHasHugePages = kSystem == System::kLinux || kSystem == System::kAndroid;

// Null if there is not that much. `alignment` is a power of two, and at least a pointer's size.
void* allocate_aligned(size_t bytes, size_t alignment);
void free_aligned(void* memory);

// Hands the heap's free pages back to the system, if the C library has a way.
void release_free_heap();

// All in bytes, and absent where the system does not tell.

// The most that this process could have: the machine's memory, or its container's.
int64_t memory_ceiling();
// Pages of mapped files do not count, since the system can drop them.
std::optional<int64_t> memory_in_use();
// How much more the system could give now.
std::optional<int64_t> memory_free();

}  // namespace linnet::os
