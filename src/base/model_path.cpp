#include "base/model_path.h"

#include <algorithm>

namespace linnet {

namespace fs = std::filesystem;

void FileContent::release_pages() const {
  if (file_ != nullptr) file_->release_pages();
}

ModelPath ModelPath::operator/(const std::string& name) const {
  ModelPath child = *this;
  child.path_ /= name;
  if (archive_ != nullptr) child.inside_ = (inside_ / name).lexically_normal();
  return child;
}

ModelPath ModelPath::parent() const {
  ModelPath folder = *this;
  folder.path_ = path_.parent_path();
  folder.inside_ = inside_.parent_path();
  return folder;
}

bool ModelPath::exists() const {
  if (archive_ != nullptr) {
    return std::ranges::binary_search(archive_->names(), inside_.generic_string()) || is_folder();
  }
  std::error_code unreadable;
  return fs::exists(fs::symlink_status(path_, unreadable));
}

bool ModelPath::is_folder() const {
  std::error_code unreadable;
  if (archive_ == nullptr) return fs::is_directory(path_, unreadable);
  const std::string start = (inside_ / "").generic_string();
  const auto is_within = [&](const std::string& name) { return name.starts_with(start); };
  return inside_.empty() || std::ranges::any_of(archive_->names(), is_within);
}

FileContent ModelPath::read() const {
  if (archive_ == nullptr) return FileContent(std::make_shared<const MappedFile>(path_));
  if (!std::ranges::binary_search(archive_->names(), inside_.generic_string())) {
    fail(ErrorCode::kModel, "{} is missing; pack the model again with that file beside it",
         string());
  }
  return archive_->read(inside_.generic_string());
}

}  // namespace linnet
