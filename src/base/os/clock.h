#pragma once

#include <cstdint>
#include <ctime>

namespace linnet::os {

// A steady clock that is cheap to read, and may be some milliseconds behind.
int64_t coarse_milliseconds();

// Thread-safe, unlike std::localtime.
std::tm local_time(std::time_t seconds);

}  // namespace linnet::os
