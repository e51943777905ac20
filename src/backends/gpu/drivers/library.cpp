#include "backends/gpu/drivers/library.h"

#include <filesystem>
#include <vector>

#include "base/environment.h"
#include "base/os/library.h"
#include "base/os/self.h"
#include "base/os/system.h"
#include "base/own_folder.h"

namespace linnet::gpu {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> folders_to_search() {
  std::vector<fs::path> folders = {expand_home(environment("LINNET_GPU_LIBRARIES"))};
  const fs::path own = own_folder();
  folders.push_back(own);
  folders.push_back(os::program_file().parent_path());
  // From the wheel's linnet/_bin to the packages of its extra `gpu`.
  if (own.filename() == "_bin") {
    folders.push_back(own / "../../wgpu/resources");
    folders.push_back(own / "../../nvidia/cu13/lib");
  }
  if (os::kSystem != os::System::kWindows) {
    folders.emplace_back("/usr/local/cuda/lib64");
  } else if (const fs::path toolkit = environment("CUDA_PATH"); !toolkit.empty()) {
    folders.push_back(toolkit / "bin" / "x64");  // since CUDA 13
    folders.push_back(toolkit / "bin");
  }
  return folders;
}

}  // namespace

SharedLibrary open_optional_library(std::initializer_list<const char*> names, std::string package) {
  for (const fs::path& folder : folders_to_search()) {
    for (const char* name : names) {
      if (!os::suits_this_system(name)) continue;
      // A library finds its companions beside its real self.
      std::error_code absent;
      const fs::path file = folder.empty() ? folder : fs::canonical(folder / name, absent);
      if (!file.empty()) return {{file.string().c_str()}, std::move(package)};
    }
  }
  return {names, std::move(package)};
}

}  // namespace linnet::gpu
