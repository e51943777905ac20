#include "drawing.h"

#include <fmt/core.h>

#include "base/output_file.h"
#include "command.h"
#include "image/png.h"

namespace linnet::cli {

Drawings::Drawings(std::optional<std::string> path, const std::vector<std::string>& pictures)
    : path_(std::move(path)), count_(pictures.size()) {
  if (!path_) return;
  if (!path_->ends_with(".png") && !path_->ends_with(".PNG")) {
    throw UsageError(fmt::format("--draw writes a PNG file, so '{}' must end in .png", *path_));
  }
  for (size_t index = 0; index < count_; ++index) {
    std::error_code absent;
    if (!std::filesystem::exists(path_of(index), absent)) continue;
    for (const std::string& picture : pictures) {
      if (!std::filesystem::equivalent(picture, path_of(index), absent)) continue;
      throw UsageError(fmt::format("--draw would replace {}; name another file", picture));
    }
  }
  image::require_png();
  const OutputFile trial(path_of(0));
}

std::filesystem::path Drawings::path_of(size_t index) const {
  std::filesystem::path path = path_.value_or("");
  if (count_ == 1) return path;
  return path.replace_filename(fmt::format("{}-{}.png", path.stem().string(), index + 1));
}

void Drawings::write(size_t index, const image::Image& drawn) const {
  OutputFile file(path_of(index));
  file.write(image::encode_png(drawn));
  file.commit();
}

}  // namespace linnet::cli
