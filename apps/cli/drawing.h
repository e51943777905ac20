// The files that --draw writes.
#pragma once

#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "image/image.h"

namespace linnet::cli {

class Drawings {
 public:
  // With several pictures, FILE.png stands for FILE-1.png and so on. Make it before the work, so
  // that a bad path fails early.
  Drawings(std::optional<std::string> path, const std::vector<std::string>& pictures);

  bool are_wanted() const { return path_.has_value(); }
  void write(size_t index, const image::Image& drawn) const;

 private:
  std::filesystem::path path_of(size_t index) const;

  std::optional<std::string> path_;
  size_t count_;
};

}  // namespace linnet::cli
