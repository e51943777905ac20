// What Ultralytics's exporter notes in the metadata of an ONNX file, which packing keeps.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "image/preprocessing.h"
#include "tasks/common/model_bundle.h"

namespace linnet::vision {

// As Ultralytics prepares pictures for any YOLO that finds objects.
inline constexpr image::Preprocessing kYoloSteps = {.fit = image::Fit::kLetterbox,
                                                    .size = image::Size{640, 640},
                                                    .filter = image::Filter::kHalfPixel,
                                                    .padding = {114, 114, 114}};

struct UltralyticsNotes {
  // Nothing for a file from elsewhere, or from YOLOv5, which notes only its classes.
  static std::optional<UltralyticsNotes> of(const ModelBundle& model);

  std::string task;  // "detect", "segment", "pose", "obb" or "classify"
  image::Preprocessing steps;
  bool is_finished = false;    // whether it gives only its best boxes, each with a class
  int64_t point_channels = 0;  // which follow a pose model's scores
};

// The classes' names, each with its number. Empty if the file has none.
std::vector<std::pair<size_t, std::string>> ultralytics_names(const ModelBundle& model);

}  // namespace linnet::vision
