#include "base/output_file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstdio>
#include <random>
#include <vector>

#include "base/error.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

constexpr int kMaxLinks = 40;  // Linux's own limit
constexpr mode_t kNewFileMode = 0666;
constexpr mode_t kPermissionBits = 0777;

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

fs::path temporary_name_beside(const fs::path& path) {
  std::random_device random;
  return folder_of(path) / fmt::format(".linnet-{:08x}{:08x}.tmp", random(), random());
}

// The N of /dev/fd/N, under any of that folder's names.
std::optional<int> descriptor_named_by(const fs::path& path) {
  const std::string name = path.filename().string();
  if (path == "/dev/stdout") return STDOUT_FILENO;
  int number = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
  if (error != std::errc() || end != name.data() + name.size()) return std::nullopt;
  std::error_code ignored;
  if (!fs::equivalent(folder_of(path), "/dev/fd", ignored)) return std::nullopt;
  return number;
}

// Unlike fs::canonical, this follows a dangling link, and stops at a descriptor's name.
fs::path follow_links(fs::path path) {
  for (int links = 0; links < kMaxLinks && !descriptor_named_by(path); ++links) {
    std::error_code not_a_link;
    const fs::path next = fs::read_symlink(path, not_a_link);
    if (not_a_link) break;
    path = path.parent_path() / next;
  }
  return path;
}

// Returns 0 or an errno value.
int copy_file(int source, int target) {
  struct stat status = {};
  if (fstat(source, &status) != 0) return errno;
  fchmod(target, status.st_mode & kPermissionBits);  // not every file system has permissions
  std::vector<std::byte> block(size_t{1} << 18);
  for (off_t offset = 0; offset < status.st_size;) {
    const ssize_t count = pread(source, block.data(), block.size(), offset);
    if (count <= 0) return count < 0 ? errno : EIO;
    const int error = write_fully(target, std::span(block).first(static_cast<size_t>(count)));
    if (error != 0) return error;
    offset += count;
  }
  return 0;
}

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

int write_fully(int descriptor, std::span<const std::byte> bytes) {
  const SigpipeBlock block;
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor, bytes.data(), bytes.size());
    if (count >= 0) {
      bytes = bytes.subspan(static_cast<size_t>(count));
    } else if (errno == EAGAIN) {  // an inherited pipe may be non-blocking
      pollfd writable = {descriptor, POLLOUT, 0};
      poll(&writable, 1, -1);
    } else if (errno != EINTR) {
      return errno;
    }
  }
  return 0;
}

OutputFile::OutputFile(const fs::path& path) : name_(path.string()) {
  if (path.empty()) fail(ErrorCode::kInvalidArgument, "the output file's name is empty");
  const fs::path target = follow_links(path);
  if (const auto inherited = descriptor_named_by(target)) {
    // Opening it anew would lose its position, and fails for a socket.
    open_in_place(fcntl(*inherited, F_DUPFD_CLOEXEC, 0));
    return;
  }
  struct stat status = {};
  const bool exists = stat(target.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) fail_with(errno);
  if (exists && !S_ISREG(status.st_mode)) {
    open_in_place(open(target.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY));
    return;
  }
  if (exists && access(target.c_str(), W_OK) != 0) fail_with(errno);
  target_ = target;
  open_nameless();
  if (exists) fchmod(descriptor_, status.st_mode & kPermissionBits);
}

OutputFile::~OutputFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

void OutputFile::open_in_place(int descriptor) {
  if (descriptor < 0) fail_with(errno);
  descriptor_ = descriptor;
  struct stat status = {};
  const bool regular = fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode);
  if (regular && (fcntl(descriptor, F_GETFL) & O_APPEND) == 0) {
    origin_ = lseek(descriptor, 0, SEEK_CUR);
  }
}

void OutputFile::open_nameless() {
  origin_ = 0;
#ifdef O_TMPFILE
  descriptor_ = open(folder_of(target_).c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, kNewFileMode);
  if (descriptor_ >= 0) return;
#endif
  // An unlinked file cannot be given a name again, so commit() will have to copy this one.
  const fs::path name = temporary_name_beside(target_);
  descriptor_ = open(name.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, kNewFileMode);
  if (descriptor_ < 0) fail_with(errno);
  unlink(name.c_str());
}

void OutputFile::write(std::span<const std::byte> bytes) {
  if (const int error = write_fully(descriptor_, bytes); error != 0) fail_with(error);
}

void OutputFile::write_at(uint64_t offset, std::span<const std::byte> bytes) {
  if (!origin_) fail_with(ESPIPE);
  const off_t end = lseek(descriptor_, 0, SEEK_CUR);
  if (lseek(descriptor_, *origin_ + static_cast<off_t>(offset), SEEK_SET) < 0) fail_with(errno);
  write(bytes);
  if (lseek(descriptor_, end, SEEK_SET) < 0) fail_with(errno);
}

void OutputFile::commit() {
  // A link cannot replace a file, so an existing one takes a second step.
  if (!target_.empty() && !link_as(target_)) {
    const fs::path temporary = temporary_name_beside(target_);
    if (!link_as(temporary)) copy_as(temporary);
    if (std::rename(temporary.c_str(), target_.c_str()) != 0) {
      const int error = errno;
      unlink(temporary.c_str());
      fail_with(error);
    }
  }
  close(std::exchange(descriptor_, -1));
}

bool OutputFile::link_as(const fs::path& name) const {
  const std::string self = fmt::format("/proc/self/fd/{}", descriptor_);
  return linkat(AT_FDCWD, self.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0;
}

void OutputFile::copy_as(const fs::path& name) const {
  const int copy = open(name.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kNewFileMode);
  if (copy < 0) fail_with(errno);
  int error = copy_file(descriptor_, copy);
  if (close(copy) != 0 && error == 0) error = errno;  // a network disk reports being full here
  if (error == 0) return;
  unlink(name.c_str());
  fail_with(error);
}

void OutputFile::fail_with(int error_number) const {
  std::string cause = system_message(error_number);
  if (error_number == ENOSPC || error_number == EDQUOT) {
    cause = "the disk is full; free some space or write elsewhere";
  } else if (error_number == ENOENT && !target_.empty()) {
    cause =
        fmt::format("the folder {} does not exist; create it first", folder_of(target_).string());
  } else if (error_number == EISDIR) {
    cause = "it is a folder; give a file's name";
  } else if (error_number == EACCES || error_number == EPERM || error_number == EROFS) {
    cause = "it or its folder is read-only; write elsewhere";
  }
  fail(ErrorCode::kIo, "cannot write {}: {}", name_, cause);
}

}  // namespace linnet
