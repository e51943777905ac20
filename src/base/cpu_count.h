#pragma once

namespace linnet {

// How many threads can run at once: the CPUs in the affinity mask, capped by the cgroup's quota.
int usable_cpu_count();

}  // namespace linnet
