#include "backends/gpu/drivers/library.h"

#include <dlfcn.h>

#include <filesystem>
#include <vector>

#include "base/environment.h"

namespace linnet::gpu {
namespace {

namespace fs = std::filesystem;

// That of the shared library if this is one, and else the program's.
std::vector<fs::path> own_folders() {
  std::vector<fs::path> folders;
  std::error_code absent;
  Dl_info info = {};
  if (dladdr(reinterpret_cast<const void*>(&own_folders), &info) != 0 &&
      info.dli_fname != nullptr && fs::path(info.dli_fname).has_parent_path()) {
    folders.push_back(fs::canonical(info.dli_fname, absent).parent_path());
  }
  folders.push_back(fs::read_symlink("/proc/self/exe", absent).parent_path());
  return folders;
}

}  // namespace

SharedLibrary open_optional_library(std::initializer_list<const char*> names, std::string package) {
  std::vector<fs::path> folders = own_folders();
  folders.insert(folders.begin(), expand_home(environment("LINNET_GPU_LIBRARIES")));
  folders.emplace_back("/usr/local/cuda/lib64");
  for (const fs::path& folder : folders) {
    for (const char* name : names) {
      // A library finds its companions beside its real self.
      std::error_code absent;
      const fs::path file = folder.empty() ? folder : fs::canonical(folder / name, absent);
      if (!file.empty()) return {{file.c_str()}, std::move(package)};
    }
  }
  return {names, std::move(package)};
}

}  // namespace linnet::gpu
