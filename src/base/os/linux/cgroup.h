// The limits of this process's cgroup and of its parents, in version 1 or 2. `root` stands for "/".
#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>

namespace linnet::os {

// The tightest quota, in CPUs, rounded up.
std::optional<int> cgroup_cpu_quota(const std::filesystem::path& root);

// The tightest limit, in bytes.
std::optional<int64_t> cgroup_memory_limit(const std::filesystem::path& root);

}  // namespace linnet::os
