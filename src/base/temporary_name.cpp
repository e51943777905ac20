#include "base/temporary_name.h"

#include <fmt/core.h>

#include <random>
#include <string>
#include <string_view>
#include <system_error>

#include "base/os/file.h"
#include "base/os/lock.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kPrefix = ".linnet-";
constexpr size_t kDigits = 16;
constexpr std::string_view kFileExtension = ".tmp";
constexpr std::string_view kLockExtension = ".lock";

bool is_lock(const fs::directory_entry& entry) {
  // As UTF-8, since Windows cannot give every name in a narrow string.
  const std::u8string letters = entry.path().filename().u8string();
  const std::string name(letters.begin(), letters.end());
  std::error_code gone;
  return name.size() == kPrefix.size() + kDigits + kLockExtension.size() &&
         name.starts_with(kPrefix) && name.ends_with(kLockExtension) &&
         fs::is_regular_file(entry.symlink_status(gone));
}

// A job that writes thousands of files must not list their folder for each.
bool is_new_to_this_thread(const fs::path& folder) {
  thread_local size_t last = 0;
  const size_t hash = fs::hash_value(folder);
  if (hash == last) return false;
  last = hash;
  return true;
}

}  // namespace

TemporaryName::TemporaryName(const fs::path& folder) {
  if (is_new_to_this_thread(folder)) remove_abandoned_files(folder);
  std::random_device random;
  while (true) {
    const std::string stem = fmt::format("{}{:08x}{:08x}", kPrefix, random(), random());
    path_ = folder / (stem + std::string(kFileExtension));
    lock_path_ = folder / (stem + std::string(kLockExtension));
    lock_ = Descriptor(os::open_file(lock_path_, os::OpenMode::kCreateNew));
    if (!lock_) return;  // nor can the file be made, and its writer says why
    // Until it is locked, another process may take it for abandoned, and remove it.
    const os::Locking locking = os::lock_file(lock_.get(), /*waits=*/false);
    if (locking == os::Locking::kFailed) return;
    if (locking == os::Locking::kTaken && os::status_of(lock_path_)) return;
  }
}

TemporaryName::~TemporaryName() {
  if (removes_file_) os::remove_file(path_);
  if (lock_) os::remove_file(lock_path_);
}

void remove_abandoned_files(const fs::path& folder) {
  std::error_code error;
  for (fs::directory_iterator next(folder, error), end; !error && next != end;
       next.increment(error)) {
    if (!is_lock(*next)) continue;
    const Descriptor lock(os::open_file(next->path(), os::OpenMode::kWriteInPlace));
    if (!lock || os::lock_file(lock.get(), /*waits=*/false) != os::Locking::kTaken) continue;
    os::remove_file(fs::path(next->path()).replace_extension(kFileExtension));
    os::remove_file(next->path());
  }
}

}  // namespace linnet
