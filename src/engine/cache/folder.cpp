#include "engine/cache/folder.h"

#include <algorithm>
#include <charconv>

#include "base/environment.h"
#include "base/error.h"
#include "base/os/file.h"
#include "base/os/folders.h"
#include "base/temporary_name.h"
#include "engine/cache/unusable.h"
#include "kernels/checksum/checksum.h"

namespace linnet::cache {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kExtension = ".compiled";
constexpr std::string_view kKernelExtension = ".kernel";

uint64_t limit_in_megabytes() {
  constexpr uint32_t kDefault = 4096;
  const std::string text = environment("LINNET_CACHE_MB");
  if (text.empty()) return kDefault;
  uint32_t limit = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), limit);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail(ErrorCode::kInvalidArgument,
         "LINNET_CACHE_MB is '{}'; set it to a whole number, or to 0 for no cache", text);
  }
  return limit;
}

}  // namespace

Folder Folder::from_environment() {
  Folder folder;
  folder.limit_ = limit_in_megabytes() << 20U;
  const std::string named = environment("LINNET_CACHE_DIR");
  folder.was_named_ = !named.empty();
  if (folder.was_named_) {
    folder.path_ = expand_home(named);
  } else if (const fs::path caches = user_cache_folder(); caches.is_absolute()) {
    folder.path_ = caches / "linnet";
  }
  return folder;
}

fs::path Folder::file_for(std::string_view key) const {
  return path_ /
         fmt::format("{:016x}{}", kernels::checksum(std::as_bytes(std::span(key))), kExtension);
}

fs::path Folder::kernel_file_for(std::string_view key) const {
  return file_for(key).replace_extension(kKernelExtension);
}

// Another process may remove any of them meanwhile.
std::vector<Folder::File> Folder::files() const {
  std::vector<File> files;
  std::error_code error;
  for (fs::directory_iterator next(path_, error), end; !error && next != end;
       next.increment(error)) {
    const bool is_kernel = next->path().extension() == kKernelExtension;
    if (!is_kernel && next->path().extension() != kExtension) continue;
    std::error_code gone;
    File file = {next->path(), next->file_size(gone), {}, is_kernel};
    if (!gone) file.used = next->last_write_time(gone);
    if (!gone) files.push_back(std::move(file));
  }
  std::ranges::sort(files, {}, &File::used);
  return files;
}

bool Folder::create() const {
  std::error_code error;
  // Its entries hold the weights of whatever models the user has run.
  if (fs::create_directories(path_, error)) fs::permissions(path_, fs::perms::owner_all, error);
  return fs::is_directory(path_, error) && os::has_right(path_, os::Right::kCreateIn);
}

void Folder::make_room(uint64_t bytes) const {
  if (bytes > limit_) throw Unusable("the model is larger than LINNET_CACHE_MB allows");
  if (!create()) throw Unusable(fmt::format("the folder {} cannot be written", path_.string()));
  remove_abandoned_files(path_);
  const std::vector<File> all = files();
  uint64_t total = bytes;
  for (const File& file : all) total += file.size;
  std::error_code error;
  for (const File& file : all) {
    if (total <= limit_) break;
    fs::remove(file.path, error);
    total -= file.size;
  }
  if (bytes > fs::space(path_, error).available / 2) {
    throw Unusable(fmt::format("the disk of {} is nearly full", path_.string()));
  }
}

fs::path Folder::for_temporary_files() const {
  return is_on() && create() ? path_ : os::large_temporary_folder();
}

}  // namespace linnet::cache
