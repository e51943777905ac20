#include "base/shared_library.h"

#include <dlfcn.h>

#include <utility>

#include "base/error.h"
#include "base/own_folder.h"

namespace linnet {

SharedLibrary::SharedLibrary(std::initializer_list<const char*> names, std::string package)
    : package_(std::move(package)) {
  for (const char* name : names) {
    handle_ = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (handle_ != nullptr) return;
  }
  // The wheel brings its own copies. The system's come first, since those get security updates.
  if (const std::filesystem::path folder = own_folder(); !folder.empty()) {
    for (const char* name : names) {
      handle_ = dlopen((folder / "spare" / name).c_str(), RTLD_NOW | RTLD_LOCAL);
      if (handle_ != nullptr) return;
    }
  }
  fail(ErrorCode::kRuntime, "the library {} cannot be loaded; install {}", *names.begin(),
       package_);
}

void* SharedLibrary::address_of(const char* name) const {
  void* address = dlsym(handle_, name);
  if (address == nullptr) {
    fail(ErrorCode::kRuntime, "the installed {} lacks {}; update it", package_, name);
  }
  return address;
}

}  // namespace linnet
