#include <fcntl.h>
#include <unistd.h>

#include <csignal>
#include <string>

#include "base/os/file.h"
#include "base/os/nameless_file.h"
#include "base/os/posix/shared.h"

namespace linnet::os {
namespace {

// Makes a closed pipe an error for this thread, whatever the application does with SIGPIPE.
class SigpipeBlock {
 public:
  SigpipeBlock() {
    sigemptyset(&sigpipe_);
    sigaddset(&sigpipe_, SIGPIPE);
    pthread_sigmask(SIG_BLOCK, &sigpipe_, &before_);
  }
  SigpipeBlock(const SigpipeBlock&) = delete;
  SigpipeBlock& operator=(const SigpipeBlock&) = delete;
  ~SigpipeBlock() {
    if (sigismember(&before_, SIGPIPE) == 1) return;
    const timespec no_wait = {};
    sigtimedwait(&sigpipe_, nullptr, &no_wait);
    pthread_sigmask(SIG_SETMASK, &before_, nullptr);
  }

 private:
  sigset_t sigpipe_{};
  sigset_t before_{};
};

}  // namespace

int write_all(int descriptor, std::span<const std::byte> bytes) {
  const SigpipeBlock block;
  return write_unguarded(descriptor, bytes);
}

int create_nameless(const std::filesystem::path& folder) {
  return open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, kNewFileMode);
}

// It fails for a file that has lost a name, and in an Android app, which may make no links.
bool give_name(int descriptor, const std::filesystem::path& name) {
  const std::string self = "/proc/self/fd/" + std::to_string(descriptor);
  return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

}  // namespace linnet::os
