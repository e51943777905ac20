#include "base/os/library.h"

#include <system_error>

#include "base/os/self.h"
#include "base/os/windows/win32.h"

namespace linnet::os {
namespace {

namespace fs = std::filesystem;

thread_local DWORD last_failure = 0;

// Never from the working folder or PATH, where anyone may have left a file of that name.
void* load(const fs::path& name) {
  const DWORD beside = name.is_absolute() ? LOAD_LIBRARY_SEARCH_DLL_LOAD_DIR : 0;
  DWORD mode = 0;
  SetThreadErrorMode(SEM_FAILCRITICALERRORS, &mode);  // or a damaged file opens a dialog
  HMODULE library =
      LoadLibraryExW(name.c_str(), nullptr, LOAD_LIBRARY_SEARCH_DEFAULT_DIRS | beside);
  last_failure = GetLastError();
  SetThreadErrorMode(mode, nullptr);
  return library;
}

}  // namespace

void* open_library(const fs::path& name) {
  std::error_code unknown;
  if (name.has_parent_path()) return load(fs::absolute(name, unknown).lexically_normal());
  void* library = load(own_file().parent_path() / name);
  return library != nullptr ? library : load(name);
}

std::string library_error() {
  return std::system_category().message(static_cast<int>(last_failure));
}

void* find_symbol(void* library, const char* name) {
  return reinterpret_cast<void*>(GetProcAddress(static_cast<HMODULE>(library), name));
}

}  // namespace linnet::os
