#include "base/environment.h"

#include <cstdlib>

#include "base/os/folders.h"

namespace linnet {

namespace fs = std::filesystem;

std::string environment(const char* name) {
  const char* value = std::getenv(name);  // NOLINT(concurrency-mt-unsafe): we never set any
  return value != nullptr ? value : "";
}

fs::path expand_home(const std::string& path) {
  if (path == "~") return os::home_folder();
  return path.starts_with("~/") ? os::home_folder() / path.substr(2) : fs::path(path);
}

fs::path user_cache_folder() {
  const std::string caches = environment("XDG_CACHE_HOME");
  return caches.empty() ? os::cache_folder() : expand_home(caches);
}

}  // namespace linnet
