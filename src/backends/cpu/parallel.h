#pragma once

#include <algorithm>
#include <cstdint>

#include "base/thread_pool.h"

namespace linnet::cpu {

// How many threads are worth waking for this many cycles of work. Handing over a task, and moving
// its data between caches, takes a few microseconds.
inline int64_t useful_threads(const ThreadPool& pool, double cycles) {
  constexpr double kMinTaskCycles = 15'000;
  return static_cast<int64_t>(std::clamp<double>(cycles / kMinTaskCycles, 1, pool.size()));
}

}  // namespace linnet::cpu
