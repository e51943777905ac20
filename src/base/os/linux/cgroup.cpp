#include "base/os/linux/cgroup.h"

#include <algorithm>
#include <fstream>
#include <string>
#include <string_view>
#include <vector>

#include "base/range.h"

namespace linnet::os {
namespace {

// The folders that may hold limits of `controller`, such as "cpu".
std::vector<std::filesystem::path> cgroup_folders(const std::filesystem::path& root,
                                                  std::string_view controller) {
  std::vector<std::filesystem::path> folders;
  const std::string listed = "," + std::string(controller) + ",";
  std::ifstream groups(root / "proc/self/cgroup");
  // Each line is "id:controllers:path"; version 2 names no controllers.
  for (std::string line; std::getline(groups, line);) {
    const size_t first = line.find(':');
    const size_t second = line.find(':', first + 1);
    if (second == std::string::npos) continue;
    const std::string controllers = line.substr(first + 1, second - first - 1);
    if (!controllers.empty() && ("," + controllers + ",").find(listed) == std::string::npos)
      continue;
    const auto mount = root / "sys/fs/cgroup" / (controllers.empty() ? "" : controller);
    auto group = std::filesystem::path(line.substr(second + 1)).relative_path();
    for (;; group = group.parent_path()) {
      folders.push_back(mount / group);
      if (group.empty()) break;
    }
  }
  return folders;
}

std::optional<int> quota_in(const std::filesystem::path& folder) {
  int64_t quota = 0;  // no limit is "max" in version 2, and -1 in version 1
  int64_t period = 0;
  if (!(std::ifstream(folder / "cpu.max") >> quota >> period)) {
    std::ifstream(folder / "cpu.cfs_quota_us") >> quota;
    std::ifstream(folder / "cpu.cfs_period_us") >> period;
  }
  if (quota <= 0 || period <= 0) return std::nullopt;
  return static_cast<int>(std::min<int64_t>(ceil_div(quota, period), INT32_MAX));
}

}  // namespace

std::optional<int> cgroup_cpu_quota(const std::filesystem::path& root) {
  std::optional<int> tightest;
  for (const std::filesystem::path& folder : cgroup_folders(root, "cpu")) {
    if (const auto quota = quota_in(folder)) tightest = std::min(*quota, tightest.value_or(*quota));
  }
  return tightest;
}

std::optional<int64_t> cgroup_memory_limit(const std::filesystem::path& root) {
  std::optional<int64_t> tightest;
  for (const std::filesystem::path& folder : cgroup_folders(root, "memory")) {
    int64_t limit = 0;  // no limit is "max" in version 2, and a huge number in version 1
    if (!(std::ifstream(folder / "memory.max") >> limit)) {
      std::ifstream(folder / "memory.limit_in_bytes") >> limit;
    }
    if (limit > 0) tightest = std::min(limit, tightest.value_or(limit));
  }
  return tightest;
}

}  // namespace linnet::os
