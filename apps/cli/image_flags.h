// The options of the commands that look at pictures.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "engine_flags.h"
#include "extension_flags.h"
#include "tasks/vision/image_network.h"

namespace linnet::cli {

// How a picture becomes a model's input.
struct ImageFlags {
  void declare(Options& options);
  vision::ImageSettings settings() const;  // throws a UsageError

  std::optional<std::string> size;
  std::optional<std::string> fit;
  std::optional<double> crop_fraction;
  std::optional<std::string> filter;
  std::optional<std::string> normalization;
  std::optional<std::string> mean;
  std::optional<std::string> deviation;
  std::optional<double> padding;
  std::optional<std::string> layout;
  std::optional<std::string> colours;
};

// A model, with all that decides how it is loaded.
struct VisionFlags {
  void declare(Options& options);  // MODEL first
  vision::VisionOptions options() const;
  ModelBundle open() const;

  std::string model;
  ImageFlags image;
  ExtensionFlags extensions;
  EngineFlags engine;
};

inline std::vector<std::string> choices_of(std::span<const std::string_view> names) {
  return {names.begin(), names.end()};
}

// `name` is one of `names`, which are in the enum's order.
template <typename Enum>
std::optional<Enum> chosen(const std::optional<std::string>& name,
                           std::span<const std::string_view> names) {
  if (!name) return std::nullopt;
  return static_cast<Enum>(std::find(names.begin(), names.end(), *name) - names.begin());
}

}  // namespace linnet::cli
