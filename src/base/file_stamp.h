#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

namespace linnet {

// What the file system tells of a file's version, without reading it.
struct FileStamp {
  uint64_t device = 0;
  uint64_t inode = 0;
  uint64_t size = 0;
  int64_t modified_ns = 0;
  int64_t changed_ns = 0;  // which no program can set

  static std::optional<FileStamp> of(const std::filesystem::path& path);
  static std::optional<FileStamp> of(int descriptor);

  // Two changes within one tick of the file system's clock have one stamp. This waits for the end
  // of the tick. It is false if the times are whole seconds, which cannot be trusted.
  bool settle() const;

  std::string text() const;
};

// Lists the files that this thread maps while it lives.
class MappedFileLog {
 public:
  struct Entry {
    std::filesystem::path path;
    FileStamp stamp;
  };

  MappedFileLog();
  ~MappedFileLog();
  MappedFileLog(const MappedFileLog&) = delete;
  MappedFileLog& operator=(const MappedFileLog&) = delete;

  static void note(const std::filesystem::path& path, const FileStamp& stamp);
  const std::vector<Entry>& entries() const { return entries_; }

 private:
  MappedFileLog* outer_;
  std::vector<Entry> entries_;
};

}  // namespace linnet
