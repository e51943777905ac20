#include <fcntl.h>
#include <sys/clonefile.h>

#include <algorithm>
#include <cerrno>

#include "base/os/file.h"
#include "base/os/nameless_file.h"
#include "base/os/posix/shared.h"

namespace linnet::os {

// SIGPIPE goes to the whole process here, so blocking it in this thread would not do. The switch
// is shared by all who have inherited the pipe, and so is put back.
int write_all(int descriptor, std::span<const std::byte> bytes) {
  constexpr size_t kMostAtOnce = size_t{1} << 30;  // write() refuses more than INT_MAX
  const bool signals = fcntl(descriptor, F_GETNOSIGPIPE) == 0;
  if (signals) fcntl(descriptor, F_SETNOSIGPIPE, 1);
  int error = 0;
  for (size_t at = 0; at < bytes.size() && error == 0; at += kMostAtOnce) {
    const size_t count = std::min(kMostAtOnce, bytes.size() - at);
    error = write_unguarded(descriptor, bytes.subspan(at, count));
  }
  if (signals) fcntl(descriptor, F_SETNOSIGPIPE, 0);
  return error;
}

int create_nameless(const std::filesystem::path& /*folder*/) {
  errno = ENOTSUP;
  return -1;
}

// On APFS a clone shares the file's blocks, and appears whole or not at all.
bool give_name(int descriptor, const std::filesystem::path& name) {
  return fclonefileat(descriptor, AT_FDCWD, name.c_str(), 0) == 0;
}

}  // namespace linnet::os
