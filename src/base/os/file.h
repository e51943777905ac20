// Files, by the C library's descriptors, which Windows has too. No child process inherits one.
// Unless a comment says otherwise, a failure gives -1, false or nothing, and sets errno.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <span>

#include "base/os/system.h"

namespace linnet::os {

inline constexpr int kStandardInput = 0;
inline constexpr int kStandardOutput = 1;
inline constexpr int kStandardError = 2;

inline constexpr const char* kNullDevice = kSystem == System::kWindows ? "NUL" : "/dev/null";

// A little over the longest step of the clock that stamps files: 100 or 64 to a second.
inline constexpr std::chrono::milliseconds kFileClockTick(kSystem == System::kWindows ? 17 : 11);

enum class OpenMode : uint8_t {
  kRead,
  kReadAtOnce,    // does not wait for a pipe to have a writer
  kWriteInPlace,  // what exists: a device or a pipe
  kCreateNew,     // to read and write; fails if the name is taken
  // These two create the file if need be, and refuse a symbolic link.
  kAppend,
  kUpdate,
};

int open_file(const std::filesystem::path& path, OpenMode mode);
int duplicate(int descriptor);
bool close_file(int descriptor);

// The N of a name such as /dev/fd/N or /dev/stdout. It does not set errno.
std::optional<int> descriptor_named_by(const std::filesystem::path& path);

enum class FileKind : uint8_t { kRegular, kFolder, kOther };

struct FileStatus {
  FileKind kind = FileKind::kOther;
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t size = 0;
  int64_t modified_ns = 0;  // since 1970
  int64_t changed_ns = 0;
  // Both 0 on Windows.
  uint32_t permissions = 0;
  uint32_t owner = 0;
};

std::optional<FileStatus> status_of(const std::filesystem::path& path);
std::optional<FileStatus> status_of(int descriptor);

// Whether it belongs to this process's user, or to the administrator. `status` is the file's.
bool is_own_file(int descriptor, const FileStatus& status);

enum class Right : uint8_t { kRead, kWrite, kCreateIn };
bool has_right(const std::filesystem::path& path, Right right);

// Both give the count of bytes, which is 0 at the end. errno may be EINTR or EAGAIN.
int64_t read_some(int descriptor, std::span<std::byte> target);
// Thread-safe. On Windows it moves the file's position.
int64_t read_some_at(int descriptor, uint64_t offset, std::span<std::byte> target);

// Writes all of `bytes`, whatever interrupts. Returns 0 or an errno value: a closed pipe is EPIPE,
// whatever the application does with SIGPIPE.
int write_all(int descriptor, std::span<const std::byte> bytes);

enum class From : uint8_t { kStart, kHere, kEnd };
int64_t seek(int descriptor, int64_t offset, From from);  // gives the new position

// Whether writes may go to the end, wherever the position is.
bool may_be_appending(int descriptor);

// Waits until the bytes would survive a power cut. errno is EINVAL where that means nothing.
bool flush_to_disk(int descriptor);

// Each does what it can, since not every file system has times or permissions.
void mark_as_modified(int descriptor);
void set_permissions(int descriptor, uint32_t permissions);

// Both work on files that are open or mapped, which std::filesystem's do not on Windows.
bool remove_file(const std::filesystem::path& path);
bool replace_file(const std::filesystem::path& source, const std::filesystem::path& target);

// Whether an errno value says that the disk, or the user's share of it, is full.
bool means_full_disk(int error_number);

}  // namespace linnet::os
