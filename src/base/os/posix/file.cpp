#include "base/os/file.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <charconv>
#include <cstdio>
#include <string>

#include "base/os/lock.h"
#include "base/os/nameless_file.h"
#include "base/os/posix/shared.h"

namespace linnet::os {
namespace {

namespace fs = std::filesystem;

constexpr mode_t kPermissionBits = 0777;

int flags_of(OpenMode mode) {
  switch (mode) {
    case OpenMode::kRead:
      return O_RDONLY | O_NOCTTY;
    case OpenMode::kReadAtOnce:
      return O_RDONLY | O_NONBLOCK;
    case OpenMode::kWriteInPlace:
      return O_WRONLY | O_NOCTTY;
    case OpenMode::kCreateNew:
      return O_RDWR | O_CREAT | O_EXCL;
    case OpenMode::kAppend:
      return O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW;
    case OpenMode::kUpdate:
      return O_RDWR | O_CREAT | O_NOFOLLOW;
  }
  return O_RDONLY;
}

int64_t in_nanoseconds(const timespec& time) {
  constexpr uint64_t kSecond = 1'000'000'000;
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * kSecond + time.tv_nsec);
}

FileStatus status_from(const struct stat& status) {
  FileStatus result;
  if (S_ISREG(status.st_mode)) result.kind = FileKind::kRegular;
  if (S_ISDIR(status.st_mode)) result.kind = FileKind::kFolder;
  result.device = status.st_dev;
  result.inode = status.st_ino;
  result.size = status.st_size;
#ifdef __APPLE__
  result.modified_ns = in_nanoseconds(status.st_mtimespec);
  result.changed_ns = in_nanoseconds(status.st_ctimespec);
#else
  result.modified_ns = in_nanoseconds(status.st_mtim);
  result.changed_ns = in_nanoseconds(status.st_ctim);
#endif
  result.permissions = status.st_mode & kPermissionBits;
  result.owner = status.st_uid;
  return result;
}

}  // namespace

int open_file(const fs::path& path, OpenMode mode) {
  return open(path.c_str(), flags_of(mode) | O_CLOEXEC, kNewFileMode);
}

int duplicate(int descriptor) { return fcntl(descriptor, F_DUPFD_CLOEXEC, 0); }

bool close_file(int descriptor) { return close(descriptor) == 0; }

std::optional<int> descriptor_named_by(const fs::path& path) {
  if (path == "/dev/stdout") return kStandardOutput;
  const std::string name = path.filename().string();
  int number = 0;
  const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), number);
  if (error != std::errc() || end != name.data() + name.size()) return std::nullopt;
  std::error_code ignored;  // that folder has other names too
  const fs::path folder = path.has_parent_path() ? path.parent_path() : ".";
  if (!fs::equivalent(folder, "/dev/fd", ignored)) return std::nullopt;
  return number;
}

std::optional<FileStatus> status_of(const fs::path& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return status_from(status);
}

std::optional<FileStatus> status_of(int descriptor) {
  struct stat status = {};
  if (fstat(descriptor, &status) != 0) return std::nullopt;
  return status_from(status);
}

bool is_own_file(int /*descriptor*/, const FileStatus& status) {
  return status.owner == geteuid() || status.owner == 0;
}

bool has_right(const fs::path& path, Right right) {
  if (right == Right::kRead) return access(path.c_str(), R_OK) == 0;
  return access(path.c_str(), right == Right::kWrite ? W_OK : W_OK | X_OK) == 0;
}

int64_t read_some(int descriptor, std::span<std::byte> target) {
  return read(descriptor, target.data(), target.size());
}

int64_t read_some_at(int descriptor, uint64_t offset, std::span<std::byte> target) {
  return pread(descriptor, target.data(), target.size(), static_cast<off_t>(offset));
}

int write_unguarded(int descriptor, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = write(descriptor, bytes.data(), bytes.size());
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

int64_t seek(int descriptor, int64_t offset, From from) {
  const int whence = from == From::kStart ? SEEK_SET : from == From::kHere ? SEEK_CUR : SEEK_END;
  return lseek(descriptor, static_cast<off_t>(offset), whence);
}

bool may_be_appending(int descriptor) { return (fcntl(descriptor, F_GETFL) & O_APPEND) != 0; }

bool flush_to_disk(int descriptor) {
#ifdef F_FULLFSYNC
  // Apple's fsync leaves the bytes in the drive's own cache.
  if (fcntl(descriptor, F_FULLFSYNC) == 0) return true;
#endif
  return fsync(descriptor) == 0;
}

void mark_as_modified(int descriptor) { futimens(descriptor, nullptr); }

void set_permissions(int descriptor, uint32_t permissions) {
  fchmod(descriptor, static_cast<mode_t>(permissions));
}

bool remove_file(const fs::path& path) { return unlink(path.c_str()) == 0; }

bool replace_file(const fs::path& source, const fs::path& target) {
  return std::rename(source.c_str(), target.c_str()) == 0;
}

bool means_full_disk(int error_number) { return error_number == ENOSPC || error_number == EDQUOT; }

int create_fleeting(const fs::path& name) {
  const int descriptor = open_file(name, OpenMode::kCreateNew);
  if (descriptor >= 0) unlink(name.c_str());
  return descriptor;
}

Locking lock_file(int descriptor, bool waits) {
  if (flock(descriptor, waits ? LOCK_EX : LOCK_EX | LOCK_NB) == 0) return Locking::kTaken;
  return errno == EWOULDBLOCK ? Locking::kBusy : Locking::kFailed;
}

}  // namespace linnet::os
