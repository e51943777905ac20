#include "base/os/self.h"

namespace linnet::os {

std::filesystem::path own_file() { return {}; }

std::filesystem::path program_file() { return {}; }

// Having none turns off the cache of compiled models, which here would be a second copy in memory.
const std::string& build_id() {
  static const std::string none;
  return none;
}

}  // namespace linnet::os
