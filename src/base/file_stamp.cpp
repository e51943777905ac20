#include "base/file_stamp.h"

#include <fmt/format.h>
#include <sys/stat.h>

#include <chrono>
#include <thread>
#include <utility>

namespace linnet {
namespace {

using std::chrono::nanoseconds;

constexpr int64_t kSecond = 1'000'000'000;

thread_local MappedFileLog* current_log = nullptr;

int64_t in_nanoseconds(const timespec& time) {
  return static_cast<int64_t>(static_cast<uint64_t>(time.tv_sec) * kSecond + time.tv_nsec);
}

FileStamp stamp_from(const struct stat& status) {
  return {status.st_dev, status.st_ino, static_cast<uint64_t>(status.st_size),
          in_nanoseconds(status.st_mtim), in_nanoseconds(status.st_ctim)};
}

}  // namespace

std::optional<FileStamp> FileStamp::of(const std::filesystem::path& path) {
  struct stat status = {};
  if (stat(path.c_str(), &status) != 0) return std::nullopt;
  return stamp_from(status);
}

std::optional<FileStamp> FileStamp::of(int descriptor) {
  struct stat status = {};
  if (fstat(descriptor, &status) != 0) return std::nullopt;
  return stamp_from(status);
}

bool FileStamp::settle() const {
  constexpr std::chrono::milliseconds kTick(11);  // Linux ticks at least 100 times a second
  // Whole seconds come from FAT, where a program can set this time, or from a system's image. Each
  // release of an image that is built reproducibly has the same times and inodes.
  if (changed_ns % kSecond == 0) return false;
  const nanoseconds age =
      std::chrono::system_clock::now().time_since_epoch() - nanoseconds(changed_ns);
  if (std::chrono::abs(age) < kTick) std::this_thread::sleep_for(kTick - age);
  return true;
}

std::string FileStamp::text() const {
  return fmt::format("{} {} {} {} {}", device, inode, size, modified_ns, changed_ns);
}

MappedFileLog::MappedFileLog() : outer_(std::exchange(current_log, this)) {}
MappedFileLog::~MappedFileLog() { current_log = outer_; }

void MappedFileLog::note(const std::filesystem::path& path, const FileStamp& stamp) {
  for (MappedFileLog* log = current_log; log != nullptr; log = log->outer_) {
    log->entries_.push_back({path, stamp});
  }
}

}  // namespace linnet
