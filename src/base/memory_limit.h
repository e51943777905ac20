#pragma once

#include <cstddef>

namespace linnet {

// Linux grants more memory than it has, and kills the process that then uses it. So this throws
// unless the process can take `bytes` more within the least of: what the machine has free, its
// cgroup's limit, and LINNET_MEMORY_MB. It looks only after every few megabytes. Thread-safe.
void check_memory_for(size_t bytes);

}  // namespace linnet
