#include <cerrno>
#include <vector>

#include "base/os/file.h"
#include "base/os/windows/win32.h"

namespace linnet::os {
namespace {

namespace fs = std::filesystem;

// Windows counts steps of 100 ns from 1601.
int64_t in_nanoseconds(LARGE_INTEGER time) {
  constexpr uint64_t kStepsTo1970 = 116'444'736'000'000'000;
  if (time.QuadPart == 0) return 0;  // FAT keeps no time of change
  return static_cast<int64_t>((static_cast<uint64_t>(time.QuadPart) - kStepsTo1970) * 100);
}

std::optional<FileStatus> status_of_handle(HANDLE file) {
  const DWORD type = GetFileType(file);
  if (type == FILE_TYPE_UNKNOWN && GetLastError() != NO_ERROR) return failing(std::nullopt);
  if (type != FILE_TYPE_DISK) return FileStatus();
  BY_HANDLE_FILE_INFORMATION info = {};
  FILE_BASIC_INFO times = {};
  if (!GetFileInformationByHandle(file, &info) ||
      !GetFileInformationByHandleEx(file, FileBasicInfo, &times, sizeof times)) {
    return failing(std::nullopt);
  }
  const bool is_folder = (info.dwFileAttributes & FILE_ATTRIBUTE_DIRECTORY) != 0;
  return FileStatus{.kind = is_folder ? FileKind::kFolder : FileKind::kRegular,
                    .device = info.dwVolumeSerialNumber,
                    .inode = uint64_t{info.nFileIndexHigh} << 32 | info.nFileIndexLow,
                    .size = uint64_t{info.nFileSizeHigh} << 32 | info.nFileSizeLow,
                    .modified_ns = in_nanoseconds(times.LastWriteTime),
                    .changed_ns = in_nanoseconds(times.ChangeTime)};
}

}  // namespace

std::optional<FileStatus> status_of(const fs::path& path) {
  // Opening a pipe would use up its server's connection.
  if (path.native().starts_with(LR"(\\.\pipe\)")) return FileStatus();
  const Handle file =
      open_shared(path, FILE_READ_ATTRIBUTES, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS);
  return file ? status_of_handle(file.get()) : failing(std::nullopt);
}

std::optional<FileStatus> status_of(int descriptor) {
  return status_of_handle(handle_of(descriptor));
}

bool is_own_file(int descriptor, const FileStatus& /*status*/) {
  HANDLE file = handle_of(descriptor);
  DWORD size = 0;
  GetKernelObjectSecurity(file, OWNER_SECURITY_INFORMATION, nullptr, 0, &size);
  std::vector<std::byte> security(size);
  PSID owner = nullptr;
  BOOL is_default = FALSE;
  if (size == 0 ||
      !GetKernelObjectSecurity(file, OWNER_SECURITY_INFORMATION, security.data(), size, &size) ||
      !GetSecurityDescriptorOwner(security.data(), &owner, &is_default) || owner == nullptr) {
    return false;
  }
  if (IsWellKnownSid(owner, WinBuiltinAdministratorsSid) ||
      IsWellKnownSid(owner, WinLocalSystemSid)) {
    return true;
  }
  HANDLE opened = nullptr;
  if (!OpenProcessToken(GetCurrentProcess(), TOKEN_QUERY, &opened)) return false;
  const Handle token(opened);
  std::vector<std::byte> user(sizeof(TOKEN_USER) + SECURITY_MAX_SID_SIZE);
  return GetTokenInformation(opened, TokenUser, user.data(), static_cast<DWORD>(user.size()),
                             &size) &&
         EqualSid(owner, reinterpret_cast<const TOKEN_USER*>(user.data())->User.Sid);
}

// Only an attempt takes the access lists into account. For a folder, to write is to add a file.
bool has_right(const fs::path& path, Right right) {
  const DWORD access = right == Right::kRead ? FILE_READ_DATA : FILE_WRITE_DATA;
  return open_shared(path, access, OPEN_EXISTING, FILE_FLAG_BACKUP_SEMANTICS) != nullptr ||
         failing(false);
}

}  // namespace linnet::os
