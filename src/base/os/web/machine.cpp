#include <thread>

#include "base/os/memory.h"
#include "base/os/processor.h"

namespace linnet::os {

// The memory never shrinks.
void release_free_heap() {}

// All that 32 bits can address. A browser may give less, which only a failed allocation tells.
int64_t memory_ceiling() { return int64_t{1} << 32; }

std::optional<int64_t> memory_in_use() { return std::nullopt; }

std::optional<int64_t> memory_free() { return std::nullopt; }

int processor_count() { return static_cast<int>(std::thread::hardware_concurrency()); }

bool has_arm_dot_product() { return false; }

}  // namespace linnet::os
