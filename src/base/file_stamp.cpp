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
  constexpr std::chrono::milliseconds kShortTick(11);  // Linux ticks at least 100 times a second
  constexpr std::chrono::seconds kLongTick(2);         // FAT's
  // Images that are built reproducibly give all files one time, and reuse their numbers.
  if (changed_ns <= kSecond) return false;
  const nanoseconds age =
      std::chrono::system_clock::now().time_since_epoch() - nanoseconds(changed_ns);
  if (changed_ns % kSecond == 0) return std::chrono::abs(age) > kLongTick;
  if (std::chrono::abs(age) < kShortTick) std::this_thread::sleep_for(kShortTick - age);
  return true;
}

std::string FileStamp::text() const {
  return fmt::format("{} {} {} {} {}", device, inode, size, modified_ns, changed_ns);
}

MappedFileLog::MappedFileLog() : outer_(std::exchange(current_log, this)) {}
MappedFileLog::~MappedFileLog() { current_log = outer_; }

void MappedFileLog::note(const std::filesystem::path& path, const FileStamp& stamp) {
  if (current_log != nullptr) current_log->entries_.push_back({path, stamp});
}

}  // namespace linnet
