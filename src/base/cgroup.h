#pragma once

#include <filesystem>
#include <string_view>
#include <vector>

namespace linnet {

// The folders of this process's cgroup and of its parents (version 1 or 2) that may hold limits of
// `controller`, such as "cpu". `root` stands for "/".
std::vector<std::filesystem::path> cgroup_folders(const std::filesystem::path& root,
                                                  std::string_view controller);

}  // namespace linnet
