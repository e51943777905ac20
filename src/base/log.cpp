#include "base/log.h"

#include <cstdio>
#include <string>

namespace linnet {

void warn(std::string_view message) {
  const std::string line = "linnet: warning: " + std::string(message) + "\n";
  std::fputs(line.c_str(), stderr);
}

}  // namespace linnet
