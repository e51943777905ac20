#include "output_set.h"

#include "base/error.h"
#include "command.h"

namespace linnet::cli {

namespace fs = std::filesystem;

OutputSet::~OutputSet() {
  files_.clear();
  std::error_code ignored;
  for (size_t index = created_.size(); index-- > 0;) fs::remove(created_[index], ignored);
}

void OutputSet::create_folder(const fs::path& folder) {
  if (folder.empty()) throw UsageError("the output folder's name is empty");
  fs::path reached;
  for (const fs::path& part : folder) {
    reached /= part;
    std::error_code error;
    if (fs::create_directory(reached, error)) created_.push_back(reached);
    if (error) {
      fail(ErrorCode::kIo, "cannot create the folder {}: {}", reached.string(),
           error == std::errc::file_exists ? "a file has that name" : error.message());
    }
  }
}

OutputFile& OutputSet::open(const fs::path& path) {
  std::error_code error;  // OutputFile reports it better
  const fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
  const auto [entry, is_new] = files_.try_emplace(error ? path : real, path);
  if (!is_new) throw UsageError(fmt::format("two outputs would both go to {}", path.string()));
  return entry->second;
}

void OutputSet::commit() {
  for (auto& [path, file] : files_) {
    std::error_code ignored;
    const bool is_new = fs::symlink_status(path, ignored).type() == fs::file_type::not_found;
    file.commit();
    if (is_new) created_.push_back(path);
  }
}

}  // namespace linnet::cli
