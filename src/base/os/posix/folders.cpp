#include "base/os/folders.h"

#include <pwd.h>
#include <unistd.h>

#include <array>
#include <string>

#include "base/environment.h"
#include "base/os/system.h"

namespace linnet::os {

namespace fs = std::filesystem;

fs::path home_folder() {
  if (const std::string home = environment("HOME"); !home.empty()) return home;
  // Android's list of users gives every app a home that it cannot write, and the web has no list.
  if constexpr (kSystem == System::kAndroid || kSystem == System::kWeb) {
    return {};
  } else {
    passwd entry = {};
    passwd* found = nullptr;
    std::array<char, 4096> strings{};
    getpwuid_r(getuid(), &entry, strings.data(), strings.size(), &found);
    return found != nullptr ? found->pw_dir : "";
  }
}

fs::path cache_folder() {
  const fs::path home = home_folder();
  if (kSystem == System::kIos) return home / "Library/Caches";
  // An app can point it at its own cache, which only Java knows.
  if (kSystem == System::kAndroid && home.empty()) return environment("TMPDIR");
  return home / ".cache";
}

fs::path large_temporary_folder() {
  if (const std::string named = environment("TMPDIR"); !named.empty()) return named;
  if (kSystem == System::kAndroid) return "/data/local/tmp";
  // /tmp is often memory itself.
  return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

}  // namespace linnet::os
