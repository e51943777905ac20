#include "formats/onnx/external_path.h"

#include <algorithm>
#include <array>

#include "base/error.h"

namespace linnet::onnx {
namespace {

namespace fs = std::filesystem;

bool is_inside(const fs::path& file, const fs::path& folder) {
  return !folder.empty() &&
         std::mismatch(folder.begin(), folder.end(), file.begin(), file.end()).first ==
             folder.end();
}

[[noreturn]] void refuse(std::string_view location) {
  fail(ErrorCode::kModel,
       "its external data '{}' is outside the model's folder; keep the data beside the model",
       location);
}

}  // namespace

fs::path external_path(const fs::path& model, std::string_view location) {
  if (location.empty() || location.find('\0') != std::string_view::npos) {
    fail(ErrorCode::kModel, "its external data has no valid location");
  }
  const fs::path relative = fs::path(location).lexically_normal();
  if (relative.is_absolute() || *relative.begin() == "..") refuse(location);

  std::error_code error;  // canonical() then gives an empty path
  const std::array folders = {fs::canonical(fs::absolute(model, error).parent_path(), error),
                              fs::canonical(model, error).parent_path()};
  for (const fs::path& folder : folders) {
    if (folder.empty()) continue;
    fs::path file = fs::canonical(folder / relative, error);
    if (file.empty()) continue;
    if (!is_inside(file, folders[0]) && !is_inside(file, folders[1])) refuse(location);
    return file;
  }
  fail(ErrorCode::kIo, "its external data file {} is missing; download it too",
       (model.parent_path() / relative).string());
}

}  // namespace linnet::onnx
