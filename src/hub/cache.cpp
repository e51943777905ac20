#include "hub/cache.h"

#include <algorithm>
#include <fstream>
#include <functional>
#include <tuple>
#include <utility>

#include "base/error.h"
#include "base/os/file.h"
#include "base/os/system.h"
#include "base/output_file.h"
#include "base/temporary_name.h"
#include "hub/names.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDefaultModelFile = "linnet-default-model";
constexpr const char* kAbsentFolder = ".no_exist";

// Tells backup programs to skip the folder: https://bford.info/cachedir/
constexpr std::string_view kCacheTag = "Signature: 8a477f597d28d172789f06886806bc55\n";

bool is_file(const fs::path& path) {
  std::error_code unreadable;
  return fs::is_regular_file(path, unreadable);
}

std::string first_line(const fs::path& path) {
  std::ifstream file(path);
  std::string line;
  std::getline(file, line);
  return line;
}

// On Windows, value() is not one.
int errno_of(const std::error_code& error) { return error.default_error_condition().value(); }

void make_folder(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) fail_to_cache(folder, errno_of(error));
}

void write_file(const fs::path& path, std::string_view text) {
  make_folder(path.parent_path());
  OutputFile file(path);
  file.write(text);
  file.commit();
}

}  // namespace

RepositoryCache::RepositoryCache(fs::path root, const std::string& repository)
    : root_(std::move(root)) {
  const size_t slash = repository.find('/');
  folder_ =
      root_ / ("models--" + repository.substr(0, slash) + "--" + repository.substr(slash + 1));
}

std::vector<std::string> RepositoryCache::commits() const {
  const std::string main = first_line(folder_ / "refs/main");
  std::vector<std::tuple<bool, fs::file_time_type, std::string>> ranked;
  std::error_code unreadable;
  for (const auto& entry : fs::directory_iterator(folder_ / "snapshots", unreadable)) {
    const std::string name = entry.path().filename().string();
    if (is_commit(name)) ranked.emplace_back(name == main, entry.last_write_time(unreadable), name);
  }
  std::ranges::sort(ranked, std::greater());
  std::vector<std::string> names;
  names.reserve(ranked.size());
  for (const auto& entry : ranked) names.push_back(std::get<std::string>(entry));
  return names;
}

std::optional<std::string> RepositoryCache::commit_with(
    const std::vector<std::string>& paths) const {
  for (const std::string& commit : commits()) {
    const auto held = [&](const std::string& path) { return is_file(snapshot(commit) / path); };
    if (std::ranges::all_of(paths, held)) return commit;
  }
  return std::nullopt;
}

fs::path RepositoryCache::snapshot(const std::string& commit) const {
  return folder_ / "snapshots" / commit;
}

fs::path RepositoryCache::blob(const std::string& etag) const { return folder_ / "blobs" / etag; }

fs::path RepositoryCache::lock(const std::string& etag) const {
  return root_ / ".locks" / folder_.filename() / (etag + ".lock");
}

void RepositoryCache::prepare() const {
  std::error_code unreadable;
  const bool is_new = !fs::exists(root_, unreadable);
  make_folder(folder_ / "blobs");
  make_folder(root_ / ".locks" / folder_.filename());
  remove_abandoned_files(root_);  // nothing is written there a second time
  if (is_new) write_file(root_ / "CACHEDIR.TAG", kCacheTag);
}

void RepositoryCache::publish(const std::string& etag, const std::string& commit,
                              const std::string& path, bool symlinks) const {
  const fs::path link = snapshot(commit) / path;
  make_folder(link.parent_path());
  // Before the file appears: a run that finds it writes nothing, so a kill would lose this.
  if (!is_file(folder_ / "refs/main")) set_main(commit);
  std::error_code error;
  fs::remove(link, error);  // a link whose blob was deleted
  if (symlinks) {
    fs::create_symlink(blob(etag).lexically_relative(link.parent_path()), link, error);
    if (!error) return;
    // FAT and some network disks have no links, and on Windows they need a privilege.
    const bool unsupported = os::kSystem == os::System::kWindows ||
                             error == std::errc::operation_not_permitted ||
                             error == std::errc::operation_not_supported;
    if (!unsupported) fail_to_cache(link, errno_of(error));
  }
  // Other snapshots may link to the blob, so it is moved only where it cannot have two names.
  fs::create_hard_link(blob(etag), link, error);
  if (error) fs::rename(blob(etag), link, error);
  if (error) fail_to_cache(link, errno_of(error));
}

void RepositoryCache::set_main(const std::string& commit) const {
  const fs::path ref = folder_ / "refs/main";
  if (first_line(ref) != commit) write_file(ref, commit);
}

bool RepositoryCache::is_marked_absent(const std::string& commit, const std::string& path) const {
  return is_file(folder_ / kAbsentFolder / commit / path);
}

void RepositoryCache::mark_absent(const std::string& commit, const std::string& path) const {
  if (!is_marked_absent(commit, path)) write_file(folder_ / kAbsentFolder / commit / path, "");
}

std::optional<std::string> RepositoryCache::default_model() const {
  std::string path = first_line(folder_ / kDefaultModelFile);
  if (!is_repository_path(path)) return std::nullopt;
  return path;
}

void RepositoryCache::set_default_model(const std::string& path) const {
  write_file(folder_ / kDefaultModelFile, path);
}

std::vector<std::string> onnx_files_in(const fs::path& folder, int depth) {
  std::vector<std::string> paths;
  std::error_code error;
  fs::recursive_directory_iterator entry(folder, fs::directory_options::skip_permission_denied,
                                         error);
  for (; !error && entry != fs::end(entry); entry.increment(error)) {
    const bool hidden = entry->path().filename().string().starts_with('.');
    if (hidden || entry.depth() >= depth) entry.disable_recursion_pending();
    if (!hidden && entry->path().extension() == ".onnx" && is_file(entry->path())) {
      paths.push_back(entry->path().lexically_relative(folder).generic_string());
    }
  }
  std::ranges::sort(paths);
  return paths;
}

void fail_to_cache(const fs::path& path, int error_number) {
  const bool full = os::means_full_disk(error_number);
  fail(ErrorCode::kIo, "cannot write {} ({}); {}set HF_HUB_CACHE to another folder", path.string(),
       full ? "the disk is full" : system_message(error_number), full ? "free some space or " : "");
}

}  // namespace linnet
