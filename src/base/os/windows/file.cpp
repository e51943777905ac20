// Descriptors are only names for handles here. Reads and writes go to the handle, so the C
// library's text mode never changes a byte.
#include "base/os/file.h"

#include <fcntl.h>
#include <io.h>

#include <algorithm>
#include <cerrno>
#include <cstring>
#include <vector>

#include "base/os/lock.h"
#include "base/os/nameless_file.h"
#include "base/os/windows/win32.h"

namespace linnet::os {
namespace {

namespace fs = std::filesystem;

constexpr DWORD kReadAndWrite = GENERIC_READ | GENERIC_WRITE;

DWORD at_most_a_gigabyte(size_t bytes) {
  return static_cast<DWORD>(std::min(bytes, size_t{1} << 30));
}

int descriptor_for(Handle handle) {
  if (!handle) return failing(-1);
  const int descriptor = _open_osfhandle(reinterpret_cast<intptr_t>(handle.get()), _O_NOINHERIT);
  if (descriptor >= 0) static_cast<void>(handle.release());
  return descriptor;
}

int open_own_name(const fs::path& path, DWORD access) {
  Handle file = open_shared(path, access, OPEN_ALWAYS, FILE_FLAG_OPEN_REPARSE_POINT);
  std::error_code unknown;
  if (file && fs::is_symlink(path, unknown)) {
    errno = ELOOP;
    return -1;
  }
  return descriptor_for(std::move(file));
}

int64_t read_from(int descriptor, std::span<std::byte> target, OVERLAPPED* place) {
  DWORD count = 0;
  if (ReadFile(handle_of(descriptor), target.data(), at_most_a_gigabyte(target.size()), &count,
               place)) {
    return count;
  }
  const DWORD error = GetLastError();
  return error == ERROR_HANDLE_EOF || error == ERROR_BROKEN_PIPE ? 0 : failing(-1);
}

// Since Windows 10, NTFS can replace a file that is open, which MoveFileEx does not ask for.
bool replace_as_posix_does(const fs::path& source, const fs::path& target) {
  constexpr auto kFileRenameInfoEx = static_cast<FILE_INFO_BY_HANDLE_CLASS>(22);
  constexpr DWORD kReplaceWithPosixSemantics = 0x1 | 0x2;
  std::error_code error;
  const std::wstring name = fs::absolute(target, error).native();
  const Handle file = open_shared(source, DELETE, OPEN_EXISTING, FILE_FLAG_OPEN_REPARSE_POINT);
  if (error || !file) return false;
  const size_t name_bytes = name.size() * sizeof(wchar_t);
  std::vector<std::byte> request(sizeof(FILE_RENAME_INFO) + name_bytes);
  auto* info = reinterpret_cast<FILE_RENAME_INFO*>(request.data());
  // The flags come first, in a union that older headers lack.
  std::memcpy(request.data(), &kReplaceWithPosixSemantics, sizeof(DWORD));
  info->FileNameLength = static_cast<DWORD>(name_bytes);
  std::memcpy(request.data() + offsetof(FILE_RENAME_INFO, FileName), name.data(), name_bytes);
  return SetFileInformationByHandle(file.get(), kFileRenameInfoEx, info,
                                    static_cast<DWORD>(request.size()));
}

}  // namespace

int open_file(const fs::path& path, OpenMode mode) {
  constexpr DWORD kFoldersToo = FILE_FLAG_BACKUP_SEMANTICS;
  switch (mode) {
    case OpenMode::kRead:
    case OpenMode::kReadAtOnce:
      return descriptor_for(open_shared(path, GENERIC_READ, OPEN_EXISTING, kFoldersToo));
    case OpenMode::kWriteInPlace:
      if (std::error_code unknown; fs::is_directory(path, unknown)) {
        errno = EISDIR;
        return -1;
      }
      return descriptor_for(open_shared(path, GENERIC_WRITE, OPEN_EXISTING, 0));
    case OpenMode::kCreateNew:
      return descriptor_for(open_shared(path, kReadAndWrite, CREATE_NEW, 0));
    case OpenMode::kAppend:
      return open_own_name(path, (FILE_GENERIC_WRITE & ~FILE_WRITE_DATA) | FILE_READ_ATTRIBUTES);
    case OpenMode::kUpdate:
      return open_own_name(path, kReadAndWrite);
  }
  return -1;
}

int duplicate(int descriptor) {
  HANDLE original = handle_of(descriptor);
  if (original == INVALID_HANDLE_VALUE) {  // which DuplicateHandle would take for this process
    errno = EBADF;
    return -1;
  }
  HANDLE copy = nullptr;
  DuplicateHandle(GetCurrentProcess(), original, GetCurrentProcess(), &copy, 0, FALSE,
                  DUPLICATE_SAME_ACCESS);
  return descriptor_for(owned(copy));
}

bool close_file(int descriptor) { return _close(descriptor) == 0; }

std::optional<int> descriptor_named_by(const fs::path& path) {
  if (path == "/dev/stdout") return kStandardOutput;
  return std::nullopt;
}

int64_t read_some(int descriptor, std::span<std::byte> target) {
  return read_from(descriptor, target, nullptr);
}

int64_t read_some_at(int descriptor, uint64_t offset, std::span<std::byte> target) {
  OVERLAPPED place = {};
  place.Offset = static_cast<DWORD>(offset);
  place.OffsetHigh = static_cast<DWORD>(offset >> 32);
  return read_from(descriptor, target, &place);
}

int write_all(int descriptor, std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    DWORD count = 0;
    if (!WriteFile(handle_of(descriptor), bytes.data(), at_most_a_gigabyte(bytes.size()), &count,
                   nullptr)) {
      return last_errno();
    }
    if (count == 0) Sleep(1);  // an inherited pipe may be non-blocking
    bytes = bytes.subspan(count);
  }
  return 0;
}

int64_t seek(int descriptor, int64_t offset, From from) {
  const DWORD method = from == From::kStart  ? FILE_BEGIN
                       : from == From::kHere ? FILE_CURRENT
                                             : FILE_END;
  LARGE_INTEGER position = {};
  position.QuadPart = offset;
  if (!SetFilePointerEx(handle_of(descriptor), position, &position, method)) return failing(-1);
  return position.QuadPart;
}

// Win32 does not tell how a handle was opened.
bool may_be_appending(int /*descriptor*/) { return true; }

bool flush_to_disk(int descriptor) {
  return FlushFileBuffers(handle_of(descriptor)) || failing(false);
}

void mark_as_modified(int descriptor) {
  constexpr DWORD kShared = FILE_SHARE_READ | FILE_SHARE_WRITE | FILE_SHARE_DELETE;
  const Handle file = owned(ReOpenFile(handle_of(descriptor), FILE_WRITE_ATTRIBUTES, kShared, 0));
  FILETIME now = {};
  GetSystemTimeAsFileTime(&now);
  if (file) SetFileTime(file.get(), nullptr, nullptr, &now);
}

// A new file takes its folder's.
void set_permissions(int /*descriptor*/, uint32_t /*permissions*/) {}

bool remove_file(const fs::path& path) {
  if (DeleteFileW(path.c_str())) return true;
  // That refuses a file that is mapped, which can still be told to go with its last user.
  constexpr DWORD kFlags = FILE_FLAG_DELETE_ON_CLOSE | FILE_FLAG_OPEN_REPARSE_POINT;
  return open_shared(path, DELETE, OPEN_EXISTING, kFlags) != nullptr || failing(false);
}

bool replace_file(const fs::path& source, const fs::path& target) {
  return replace_as_posix_does(source, target) ||
         MoveFileExW(source.c_str(), target.c_str(), MOVEFILE_REPLACE_EXISTING) || failing(false);
}

bool means_full_disk(int error_number) { return error_number == ENOSPC; }

int create_nameless(const fs::path& /*folder*/) {
  errno = ENOTSUP;
  return -1;
}

int create_fleeting(const fs::path& name) {
  return descriptor_for(open_shared(name, kReadAndWrite, CREATE_NEW, FILE_FLAG_DELETE_ON_CLOSE));
}

// Closing removes only the name that the file was opened by, so a second one stays.
bool give_name(int descriptor, const fs::path& name) {
  const std::wstring fleeting = text_from([&](wchar_t* buffer, DWORD size) {
    return GetFinalPathNameByHandleW(handle_of(descriptor), buffer, size, 0);
  });
  return CreateHardLinkW(name.c_str(), fleeting.c_str(), nullptr) || failing(false);
}

// The first byte, which is the one that filelock takes.
Locking lock_file(int descriptor, bool waits) {
  OVERLAPPED start = {};
  const DWORD flags = LOCKFILE_EXCLUSIVE_LOCK | (waits ? 0 : LOCKFILE_FAIL_IMMEDIATELY);
  if (LockFileEx(handle_of(descriptor), flags, 0, 1, 0, &start)) return Locking::kTaken;
  return GetLastError() == ERROR_LOCK_VIOLATION ? Locking::kBusy : Locking::kFailed;
}

}  // namespace linnet::os
