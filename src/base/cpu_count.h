#pragma once

#include <filesystem>
#include <optional>

namespace linnet {

// How many threads can run at once: the CPUs in the affinity mask, capped by the cgroup's quota.
int usable_cpu_count();

// The tightest CPU quota of this process's cgroup and its parents (version 1 or 2), in CPUs,
// rounded up. `root` stands for "/".
std::optional<int> cgroup_cpu_quota(const std::filesystem::path& root);

}  // namespace linnet
