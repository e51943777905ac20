// Lets a loader read a model's files alike from a folder and from within one packed file.
#pragma once

#include <filesystem>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/json_field.h"

namespace linnet {

// A file's bytes, which stay valid for as long as any copy of this does.
class FileContent {
 public:
  explicit FileContent(std::shared_ptr<const MappedFile> file)
      : text_(file->text()), file_(std::move(file)) {}
  FileContent(std::string_view text, std::shared_ptr<const void> owner)
      : text_(text), owner_(std::move(owner)) {}

  std::string_view text() const { return text_; }
  const std::shared_ptr<const MappedFile>& mapping() const { return file_; }  // may be null
  void release_pages() const;                                                 // as MappedFile's

 private:
  std::string_view text_;
  std::shared_ptr<const MappedFile> file_;
  std::shared_ptr<const void> owner_;
};

// Files by their names, such as "1_Pooling/config.json". Immutable, so threads may share one.
class Archive {
 public:
  virtual ~Archive() = default;

  virtual const std::vector<std::string>& names() const = 0;    // sorted
  virtual FileContent read(const std::string& name) const = 0;  // one of those
};

// A file or a folder, either in the file system or in an archive, which it keeps open.
class ModelPath {
 public:
  ModelPath() = default;
  // NOLINTNEXTLINE(google-explicit-constructor)
  ModelPath(std::filesystem::path path) : path_(std::move(path)) {}
  // The whole of an archive, which messages call `name`.
  ModelPath(const std::string& name, std::shared_ptr<const Archive> archive)
      : path_(name), archive_(std::move(archive)) {}

  ModelPath operator/(const std::string& name) const;
  ModelPath parent() const;  // of a file

  // For messages, as in "model.lef/config.json".
  std::string string() const { return path_.string(); }
  std::string filename() const { return path_.filename().string(); }
  const std::shared_ptr<const Archive>& archive() const { return archive_; }  // may be null

  bool exists() const;  // a broken link does, so that it is reported
  bool is_folder() const;

  FileContent read() const;  // errors name the file

 private:
  std::filesystem::path path_;
  std::shared_ptr<const Archive> archive_;
  std::filesystem::path inside_;  // the archive
};

// What `read` makes of a file's root. Errors name the file.
template <typename Read>
auto read_json_file(const ModelPath& file, const Read& read) {
  const FileContent content = file.read();
  try {
    return read(JsonField::parse(content.text()));
  } catch (const Error& error) {
    throw error.within(file.string());
  }
}

}  // namespace linnet
