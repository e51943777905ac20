#include "base/os/library.h"

#include <dlfcn.h>

namespace linnet::os {
namespace {

void* open_exactly(const std::filesystem::path& name) {
  return dlopen(name.c_str(), RTLD_NOW | RTLD_LOCAL);
}

}  // namespace

void* open_library(const std::filesystem::path& name) {
  void* library = open_exactly(name);
  if (library != nullptr || name.has_parent_path()) return library;
  if constexpr (kSystem == System::kAndroid) {
    // An app's libraries have no version in their names.
    const size_t version = name.native().find(".so.");
    if (version != std::string::npos) return open_exactly(name.native().substr(0, version) + ".so");
  } else if constexpr (kSystem == System::kMacOs) {
    // The loader does not look where Homebrew and MacPorts install.
    for (const char* folder : {"/opt/homebrew/lib", "/usr/local/lib", "/opt/local/lib"}) {
      if (library == nullptr) library = open_exactly(folder / name);
    }
  }
  return library;
}

std::string library_error() {
  const char* message = dlerror();  // NOLINT(concurrency-mt-unsafe): each thread has its own
  return message != nullptr ? message : "";
}

void* find_symbol(void* library, const char* name) { return dlsym(library, name); }

}  // namespace linnet::os
