#include "formats/identity.h"

#include <fmt/core.h>

#include "base/file_stamp.h"

namespace linnet {

std::string joined_identity(const std::vector<std::string>& parts) {
  std::string identity;
  for (const std::string& part : parts) {
    if (part.empty()) return {};
    identity += fmt::format("{}:{};", part.size(), part);
  }
  return identity;
}

std::string identity_of(const MappedFileLog& log) {
  std::vector<std::string> parts = {"files"};
  for (const MappedFileLog::Entry& entry : log.entries()) {
    parts.push_back(entry.stamp.settle() ? entry.stamp.text() : "");
  }
  return joined_identity(parts);
}

}  // namespace linnet
