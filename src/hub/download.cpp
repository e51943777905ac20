#include "hub/download.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "base/descriptor.h"
#include "base/error.h"
#include "base/output_file.h"
#include "hub/digest.h"
#include "hub/names.h"
#include "hub/progress.h"

namespace linnet {
namespace {

namespace fs = std::filesystem;

Descriptor open_or_create(const fs::path& path, int flags) {
  Descriptor file(open(path.c_str(), flags | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0666));
  if (!file) fail_to_cache(path, errno);
  return file;
}

bool still_named(const Descriptor& file, const fs::path& path) {
  struct stat held = {};
  struct stat named = {};
  return fstat(file.get(), &held) == 0 && stat(path.c_str(), &named) == 0 &&
         held.st_ino == named.st_ino;
}

// The lock lasts until the result is closed, which the system does for a process that is killed.
Descriptor take_lock(const fs::path& path, const std::string& name) {
  while (true) {
    Descriptor file = open_or_create(path, O_RDWR);
    if (flock(file.get(), LOCK_EX | LOCK_NB) != 0) {
      // Where the disk has no locks, the hash check still keeps a clash out of the cache.
      if (errno != EWOULDBLOCK) return file;
      std::fputs(fmt::format("linnet: waiting for another download of {}\n", name).c_str(), stderr);
      if (flock(file.get(), LOCK_EX) != 0) continue;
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
  const Descriptor output = open_or_create(partial, O_WRONLY | O_APPEND);
  const auto held = static_cast<uint64_t>(lseek(output.get(), 0, SEEK_END));
  if (held >= file.size) return held;

  const auto check = [&](int error) {
    if (error == 0) return;
    unlink(partial.c_str());  // a full disk needs the space back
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
    if (has_size(partial, 0)) unlink(partial.c_str());  // anything more is worth resuming
    throw;
  }
  // A blob is never checked again, so it must survive a power cut once it has its name.
  if (fsync(output.get()) != 0 && errno != EINVAL) check(errno);
  return held;
}

void download_blob(HubClient& client, const RemoteFile& file, const fs::path& blob,
                   bool show_progress) {
  const fs::path partial = blob.string() + ".incomplete";
  bool resumed = complete(client, file, partial, show_progress) > 0;
  while (!is_intact(partial, file)) {
    unlink(partial.c_str());
    if (!resumed) {
      fail(ErrorCode::kIo,
           "what arrived does not match its hash, and was discarded; try again, and check any "
           "proxy or mirror");
    }
    // The fault may have been in the part that an earlier run left.
    complete(client, file, partial, show_progress);
    resumed = false;
  }
  if (std::rename(partial.c_str(), blob.c_str()) != 0) fail_to_cache(blob, errno);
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
