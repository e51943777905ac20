// What posix/ offers to the folders that complete it.
#pragma once

#include <sys/types.h>

#include <cstddef>
#include <span>

namespace linnet::os {

inline constexpr mode_t kNewFileMode = 0666;

// write_all(), but a closed pipe raises SIGPIPE.
int write_unguarded(int descriptor, std::span<const std::byte> bytes);

}  // namespace linnet::os
