// The forms that detectors' outputs take. docs/vision.md describes each.
#pragma once

#include <array>
#include <string_view>

#include "image/image.h"

namespace linnet::vision {

enum class Head : uint8_t {
  kAuto,
  // One output.
  kYolo,
  kYoloV5,
  kYoloX,
  kYoloFinished,
  // Boxes and scores apart.
  kDetr,
  kDetrSigmoid,
  kBoxes,
  kFinished,
  // The same, with anchors.
  kEfficientDet,
  kSsd,
  kSsdFpn,
  kSsd300,
  kSsdLite,
};

inline constexpr auto kHeadNames = std::to_array<std::string_view>(
    {"auto", "yolo", "yolov5", "yolox", "yolo-finished", "detr", "detr-sigmoid", "boxes",
     "finished", "efficientdet", "ssd", "ssd-fpn", "ssd300", "ssdlite"});

inline bool has_one_output(Head head) { return head >= Head::kYolo && head <= Head::kYoloFinished; }
inline bool has_anchors(Head head) { return head >= Head::kEfficientDet; }

inline image::Box centred_box(float x, float y, float width, float height) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

}  // namespace linnet::vision
