#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>

#include "base/file_stamp.h"

namespace linnet {

// A regular file, mapped read-only. Errors name the path.
class MappedFile {
 public:
  explicit MappedFile(const std::filesystem::path& path);
  ~MappedFile();
  MappedFile(const MappedFile&) = delete;
  MappedFile& operator=(const MappedFile&) = delete;

  std::span<const std::byte> bytes() const { return {static_cast<const std::byte*>(data_), size_}; }
  std::string_view text() const { return {static_cast<const char*>(data_), size_}; }

  // Changes whenever the file does. Empty if the file system's times are too coarse to show a
  // change. For ModelSource::identity().
  std::string stamp() const;

  // Stops the pages read so far from counting as this process's memory. They stay readable.
  void release_pages() const;

 private:
  void* data_ = nullptr;
  size_t size_ = 0;
  FileStamp stamp_;
};

}  // namespace linnet
