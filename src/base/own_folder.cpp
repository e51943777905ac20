#include "base/own_folder.h"

#include <cinttypes>
#include <cstdio>
#include <fstream>
#include <string>

namespace linnet {

// The kernel's name for the file is absolute and has no links, whereas dladdr's may be relative to
// a working folder long since left.
std::filesystem::path own_folder() {
  const auto code = reinterpret_cast<uintptr_t>(&own_folder);
  std::ifstream maps("/proc/self/maps");
  for (std::string line; std::getline(maps, line);) {
    uintptr_t begin = 0;
    uintptr_t end = 0;
    const size_t name = line.find('/');
    if (std::sscanf(line.c_str(), "%" SCNxPTR "-%" SCNxPTR, &begin, &end) == 2 && begin <= code &&
        code < end && name != std::string::npos) {
      return std::filesystem::path(line.substr(name)).parent_path();
    }
  }
  return {};
}

}  // namespace linnet
