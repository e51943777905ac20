#include "hub/download.h"

#include <cerrno>
#include <cstdio>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/os/file.h"
#include "base/os/lock.h"
#include "base/output_file.h"
#include "hub/digest.h"
#include "hub/names.h"
#include "hub/progress.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

Descriptor open_or_create(const fs::path& path, os::OpenMode mode) {
  Descriptor file(os::open_file(path, mode));
  if (!file) fail_to_cache(path, errno);
  return file;
}

bool still_named(const Descriptor& file, const fs::path& path) {
  const auto held = os::status_of(file.get());
  const auto named = os::status_of(path);
  return held && named && held->inode == named->inode;
}

// The lock lasts until the result is closed, which the system does for a process that is killed.
Descriptor take_lock(const fs::path& path, const std::string& name) {
  while (true) {
    Descriptor file = open_or_create(path, os::OpenMode::kUpdate);
    const os::Locking at_once = os::lock_file(file.get(), /*waits=*/false);
    // Where the disk has no locks, the hash check still keeps a clash out of the cache.
    if (at_once == os::Locking::kFailed) return file;
    if (at_once == os::Locking::kBusy) {
      std::fputs(fmt::format("linnet: waiting for another download of {}\n", name).c_str(), stderr);
      if (os::lock_file(file.get(), /*waits=*/true) != os::Locking::kTaken) continue;
    }
    // Some versions of Python's filelock delete the file as they release it.
    if (still_named(file, path)) return file;
  }
}

bool has_size(const fs::path& path, uint64_t size) {
  std::error_code absent;
  return fs::file_size(path, absent) == size && !absent;
}

// A mirror's etag may be no hash at all, which leaves the size as the only check.
bool is_intact(const fs::path& path, const RemoteFile& file) {
  if (!has_size(path, file.size)) return false;
  if (is_hexadecimal(file.etag, kSha256Digits)) return sha256_of(path) == file.etag;
  if (is_hexadecimal(file.etag, kSha1Digits)) return git_blob_sha1_of(path) == file.etag;
  return true;
}

// Appends what `partial` lacks. Returns how many bytes it held already.
uint64_t complete(HubClient& client, const RemoteFile& file, const fs::path& partial,
                  bool show_progress) {
  const Descriptor output = open_or_create(partial, os::OpenMode::kAppend);
  const auto held = static_cast<uint64_t>(os::seek(output.get(), 0, os::From::kEnd));
  if (held >= file.size) return held;

  const auto check = [&](int error) {
    if (error == 0) return;
    os::remove_file(partial);  // a full disk needs the space back
    fail_to_cache(partial.parent_path(), error);
  };
  std::error_code unknown;
  const fs::space_info space = fs::space(partial, unknown);
  if (!unknown && space.capacity > 0 && space.free < file.size - held) check(ENOSPC);

  Progress progress(fs::path(file.path).filename().string(), held, file.size, show_progress);
  try {
    client.read(file, held, [&](std::string_view bytes) {
      check(write_fully(output.get(), std::as_bytes(std::span(bytes))));
      progress.advance(bytes.size());
    });
  } catch (const Error&) {
    if (has_size(partial, 0)) os::remove_file(partial);  // anything more is worth resuming
    throw;
  }
  // A blob is never checked again, so it must survive a power cut once it has its name.
  if (!os::flush_to_disk(output.get()) && errno != EINVAL) check(errno);
  return held;
}

void download_blob(HubClient& client, const RemoteFile& file, const fs::path& blob,
                   bool show_progress) {
  const fs::path partial = blob.string() + ".incomplete";
  bool resumed = complete(client, file, partial, show_progress) > 0;
  while (!is_intact(partial, file)) {
    os::remove_file(partial);
    if (!resumed) {
      fail(ErrorCode::kIo,
           "what arrived does not match its hash, and was discarded; try again, and check any "
           "proxy or mirror");
    }
    // The fault may have been in the part that an earlier run left.
    complete(client, file, partial, show_progress);
    resumed = false;
  }
  if (!os::replace_file(partial, blob)) fail_to_cache(blob, errno);
}

}  // namespace

void download(HubClient& client, const RemoteFile& file, const RepositoryCache& cache,
              const HubSettings& settings) {
  const fs::path target = cache.snapshot(file.commit) / file.path;
  if (has_size(target, file.size)) return;
  cache.prepare();
  const Descriptor lock = take_lock(cache.lock(file.etag), target.filename().string());
  if (has_size(target, file.size)) return;
  if (!has_size(cache.blob(file.etag), file.size)) {
    download_blob(client, file, cache.blob(file.etag), settings.progress);
  }
  cache.publish(file.etag, file.commit, file.path, settings.symlinks);
}

}  // namespace linnet
