// Where the things in a picture are. See docs/vision.md.
#pragma once

#include "tasks/vision/classifier.h"
#include "tasks/vision/detection/candidates.h"

namespace linnet::vision {

inline constexpr int kMaxDetections = 10000;

struct DetectorOptions : VisionOptions {
  std::optional<std::string> labels;  // see Labels::of
  Head head = Head::kAuto;
  std::optional<std::string> boxes;  // these two name outputs
  std::optional<std::string> scores;
  std::optional<double> anchor_scale;
};

// Each head has its usual threshold and overlap.
struct DetectionLimits {
  std::optional<double> threshold;
  std::optional<double> overlap;
  size_t count = 100;
};

// Immutable, so threads may share one, each with a Runner of its own for network().model().
class Detector {
 public:
  Detector(const ModelBundle& model, const DetectorOptions& options);

  const ImageNetwork& network() const { return network_; }

  // The likeliest first.
  std::vector<Finding> detect(Runner& runner, const PreparedImage& image,
                              const DetectionLimits& limits) const;

 private:
  // Which outputs hold what.
  struct Roles {
    static Roles of(const Model& network, const ModelBundle& model, const DetectorOptions& options);

    Head head = Head::kAuto;  // if that is known before a run
    size_t boxes = 0;
    std::optional<size_t> scores;
    std::optional<size_t> ids;
    bool is_like_detr = false;
    int64_t point_channels = 0;
  };

  static ImageNetwork network_of(const ModelBundle& model, const DetectorOptions& options);
  static image::Preprocessing usual_steps(const Roles& roles, const Model& network,
                                          const InputForm& form);
  HeadOutputs arrange(const std::vector<Tensor>& outputs) const;

  ImageNetwork network_;
  Labels labels_;
  Roles roles_;
  std::optional<double> anchor_scale_;
};

// With each one's label and score.
image::Image draw_findings(const image::Image& picture, std::span<const Finding> findings);

}  // namespace linnet::vision
