#include "backends/gpu/drivers/library.h"

#include <filesystem>
#include <vector>

#include "base/environment.h"
#include "base/own_folder.h"

namespace linnet::gpu {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> folders_to_search() {
  std::vector<fs::path> folders = {expand_home(environment("LINNET_GPU_LIBRARIES"))};
  const fs::path own = own_folder();
  std::error_code absent;
  folders.push_back(own);
  folders.push_back(fs::read_symlink("/proc/self/exe", absent).parent_path());
  // From the wheel's linnet/_bin to the packages of its extra `gpu`.
  if (own.filename() == "_bin") {
    folders.push_back(own / "../../wgpu/resources");
    folders.push_back(own / "../../nvidia/cu13/lib");
  }
  folders.emplace_back("/usr/local/cuda/lib64");
  return folders;
}

}  // namespace

SharedLibrary open_optional_library(std::initializer_list<const char*> names, std::string package) {
  for (const fs::path& folder : folders_to_search()) {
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
