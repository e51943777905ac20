#include "base/shared_library.h"

#include <algorithm>
#include <iterator>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/os/library.h"
#include "base/os/system.h"
#include "base/own_folder.h"

namespace linnet {

SharedLibrary::SharedLibrary(std::initializer_list<const char*> names, std::string package)
    : package_(std::move(package)) {
  std::vector<const char*> suitable;
  std::ranges::copy_if(names, std::back_inserter(suitable), os::suits_this_system);
  if (!os::kHasSharedLibraries || suitable.empty()) {
    fail(ErrorCode::kRuntime, "this needs the library {}, which does not exist on {}",
         *names.begin(), os::system_name());
  }
  for (const char* name : suitable) {
    handle_ = os::open_library(name);
    if (handle_ != nullptr) return;
  }
  // The wheel brings its own copies. The system's come first, since those get security updates.
  if (const std::filesystem::path folder = own_folder(); !folder.empty()) {
    for (const char* name : suitable) {
      handle_ = os::open_library(folder / "spare" / name);
      if (handle_ != nullptr) return;
    }
  }
  fail(ErrorCode::kRuntime, "the library {} cannot be loaded; install {}", suitable.front(),
       package_);
}

void* SharedLibrary::address_of(const char* name) const {
  void* address = os::find_symbol(handle_, name);
  if (address == nullptr) {
    fail(ErrorCode::kRuntime, "the installed {} lacks {}; update it", package_, name);
  }
  return address;
}

}  // namespace linnet
