// Pictures as samples.
#pragma once

#include <array>
#include <filesystem>
#include <string>

#include "engine/model.h"
#include "tasks/packing/package.h"

namespace linnet::packing {

// The metadata key that says how a model takes its pixels: zero-one, minus-one-one, raw-255 or
// imagenet.
inline constexpr const char* kNormalizationKey = "image_normalization";

bool is_image_file(const std::filesystem::path& file);

// Makes pictures into values for one input: [1, C, H, W] or [1, H, W, C], perhaps without the 1.
class ImageReader {
 public:
  // Throws if the input takes no picture.
  ImageReader(const Package& package, const Port& port);

  Tensor read(const std::filesystem::path& file) const;

  const std::string& normalization() const { return normalization_; }  // for people

 private:
  void choose_normalization(const Package& package);

  DType dtype_;
  Shape shape_;
  bool is_channels_last_ = false;
  std::string normalization_;
  std::array<double, 3> means_{};  // value = (pixel - mean) / deviation, for pixels up to 255
  std::array<double, 3> deviations_{};
};

}  // namespace linnet::packing
