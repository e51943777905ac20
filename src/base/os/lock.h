#pragma once

#include <cstdint>

namespace linnet::os {

enum class Locking : uint8_t {
  kTaken,
  kBusy,
  kFailed,  // the disk has no locks, or a signal ended the wait
};

// Excludes every other opening of the file that asks, as Python's filelock does. The lock lasts
// until the descriptor is closed, which the system does for a process that is killed.
Locking lock_file(int descriptor, bool waits);

}  // namespace linnet::os
