// Where the cache lies, and how large it may grow. docs/loading.md lists the variables.
#pragma once

#include <cstdint>
#include <filesystem>
#include <string_view>
#include <vector>

namespace linnet::cache {

class Folder {
 public:
  struct File {
    std::filesystem::path path;
    uint64_t size = 0;
    std::filesystem::file_time_type used;
    bool is_kernel = false;  // and not a model
  };

  static Folder from_environment();

  const std::filesystem::path& path() const { return path_; }  // empty for a user with no home
  uint64_t limit() const { return limit_; }                    // in bytes
  bool is_on() const { return limit_ > 0 && !path_.empty(); }
  bool was_named() const { return was_named_; }

  std::filesystem::path file_for(std::string_view key) const;
  std::filesystem::path kernel_file_for(std::string_view key) const;
  std::vector<File> files() const;  // the least recently used first

  // Creates the folder, and removes entries until `bytes` more are within the limit. Throws
  // Unusable if that cannot be done, or if they would take over half of the disk's free space.
  void make_room(uint64_t bytes) const;

  // The place for an entry that is to be removed once it is open: the folder if that is on and can
  // be written, and else that of the system's temporary files.
  std::filesystem::path for_temporary_files() const;

 private:
  bool create() const;

  std::filesystem::path path_;
  uint64_t limit_ = 0;
  bool was_named_ = false;
};

}  // namespace linnet::cache
