#include "base/os/folders.h"

#include "base/os/windows/win32.h"

namespace linnet::os {

namespace fs = std::filesystem;

// Not HOME, which Python ignores here, and so Hugging Face's tools do.
fs::path home_folder() {
  return text_from([](wchar_t* buffer, DWORD size) {
    return GetEnvironmentVariableW(L"USERPROFILE", buffer, size);
  });
}

fs::path cache_folder() { return home_folder() / ".cache"; }

fs::path large_temporary_folder() {
  return text_from([](wchar_t* buffer, DWORD size) { return GetTempPathW(size, buffer); });
}

}  // namespace linnet::os
