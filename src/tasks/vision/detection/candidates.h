// From a detector's outputs to scored boxes, in the pixels of its input.
#pragma once

#include <optional>
#include <vector>

#include "base/tensor.h"
#include "tasks/vision/detection/head.h"

namespace linnet::vision {

struct Candidate {
  image::Box box;
  int64_t id = 0;
  float score = 0;
};

struct Candidates {
  std::vector<Candidate> all;  // in no order
  int64_t classes = 0;         // 0 if the outputs do not show it
};

// Each is float32, for one picture. A head has those that it needs.
struct HeadOutputs {
  TensorView boxes;  // or the only one
  TensorView scores;
  std::optional<TensorView> ids;
  bool is_tensorflow = false;  // whose finished boxes have y first
  bool is_like_detr = false;   // by the outputs' names
  int64_t extra_channels = 0;  // a YOLO's masks or points, which follow its scores
};

struct HeadSettings {
  image::Size input;
  std::optional<int64_t> labels;  // how many classes have names
  std::optional<double> anchor_scale;
};

// Goes by shapes, and throws if they fit none.
Head recognize_head(const HeadOutputs& outputs, const HeadSettings& settings);

// Those that score above `threshold`. Throws if the outputs do not suit the head.
Candidates find_candidates(Head head, const HeadOutputs& outputs, const HeadSettings& settings,
                           float threshold);

}  // namespace linnet::vision
