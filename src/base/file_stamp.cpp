#include "base/file_stamp.h"

#include <fmt/format.h>

#include <chrono>
#include <thread>
#include <utility>

#include "base/os/file.h"

namespace linnet {
namespace {

using std::chrono::nanoseconds;

constexpr int64_t kSecond = 1'000'000'000;

thread_local MappedFileLog* current_log = nullptr;

std::optional<FileStamp> stamp_from(const std::optional<os::FileStatus>& status) {
  if (!status) return std::nullopt;
  return {{status->device, status->inode, status->size, status->modified_ns, status->changed_ns}};
}

}  // namespace

std::optional<FileStamp> FileStamp::of(const std::filesystem::path& path) {
  return stamp_from(os::status_of(path));
}

std::optional<FileStamp> FileStamp::of(int descriptor) {
  return stamp_from(os::status_of(descriptor));
}

bool FileStamp::settle() const {
  // Whole seconds come from FAT, where a program can set this time, or from a system's image. Each
  // release of an image that is built reproducibly has the same times and inodes.
  if (changed_ns % kSecond == 0) return false;
  const nanoseconds age =
      std::chrono::system_clock::now().time_since_epoch() - nanoseconds(changed_ns);
  if (std::chrono::abs(age) < os::kFileClockTick)
    std::this_thread::sleep_for(os::kFileClockTick - age);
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
