// The file system is in memory, and has neither links nor signals.
#include <cerrno>

#include "base/os/file.h"
#include "base/os/nameless_file.h"
#include "base/os/posix/shared.h"

namespace linnet::os {

int write_all(int descriptor, std::span<const std::byte> bytes) {
  return write_unguarded(descriptor, bytes);
}

int create_nameless(const std::filesystem::path& /*folder*/) {
  errno = ENOTSUP;
  return -1;
}

bool give_name(int /*descriptor*/, const std::filesystem::path& /*name*/) {
  errno = ENOTSUP;
  return false;
}

}  // namespace linnet::os
