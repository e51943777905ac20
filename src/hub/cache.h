#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace linnet {

// One repository's folder in the cache, laid out as huggingface_hub does:
//
//   models--OWNER--NAME/refs/main               the commit
//                       blobs/ETAG              the content
//                       snapshots/COMMIT/PATH   a relative link to a blob
//                       .no_exist/COMMIT/PATH   empty, for a file that the commit lacks
//   .locks/models--OWNER--NAME/ETAG.lock
//
// Reading writes nothing, so a read-only cache works. Callers check names with hub/names.h.
class RepositoryCache {
 public:
  RepositoryCache(std::filesystem::path root, const std::string& repository);

  // Those that have a snapshot: the one that refs/main names, then the others, newest first. The
  // others count because main moves on while what was downloaded earlier stays good.
  std::vector<std::string> commits() const;

  // The first of commits() whose snapshot holds all of `paths`.
  std::optional<std::string> commit_with(const std::vector<std::string>& paths) const;

  std::filesystem::path snapshot(const std::string& commit) const;
  std::filesystem::path blob(const std::string& etag) const;
  std::filesystem::path lock(const std::string& etag) const;

  // Makes the folders that blob() and lock() lie in.
  void prepare() const;

  // Puts the blob into a snapshot: as a symbolic link, or else as a plain file.
  void publish(const std::string& etag, const std::string& commit, const std::string& path,
               bool symlinks) const;
  void set_main(const std::string& commit) const;

  // That the repository has no such file at that commit, which saves asking again.
  bool is_marked_absent(const std::string& commit, const std::string& path) const;
  void mark_absent(const std::string& commit, const std::string& path) const;

  // The path of the model that the repository's bare name was found to mean. A snapshot cannot
  // tell, since it may hold any part of the repository.
  std::optional<std::string> default_model() const;
  void set_default_model(const std::string& path) const;

 private:
  std::filesystem::path root_;
  std::filesystem::path folder_;
};

// The ONNX files at most `depth` folders below `folder`, as sorted relative paths.
std::vector<std::string> onnx_files_in(const std::filesystem::path& folder, int depth);

// Throws the message for an errno value met while writing `path` in the cache.
[[noreturn]] void fail_to_cache(const std::filesystem::path& path, int error_number);

}  // namespace linnet
