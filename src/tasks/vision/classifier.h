// What a picture shows. See docs/vision.md.
#pragma once

#include "tasks/vision/image_network.h"
#include "tasks/vision/labels.h"

namespace linnet::vision {

// How outputs become scores. kAuto leaves alone those that are probabilities already.
enum class Scoring : uint8_t { kAuto, kSoftmax, kSigmoid, kNone };

inline constexpr auto kScoringNames =
    std::to_array<std::string_view>({"auto", "softmax", "sigmoid", "none"});

struct Finding {
  int64_t id = 0;
  std::string label;
  float score = 0;
  image::Box box;  // from a detector, in displayed pixels
};

struct ClassifierOptions : VisionOptions {
  std::optional<std::string> labels;  // see Labels::of
  Scoring scoring = Scoring::kAuto;
};

// Immutable, so threads may share one, each with a Runner of its own for network().model().
class Classifier {
 public:
  Classifier(const ModelBundle& model, const ClassifierOptions& options);

  const ImageNetwork& network() const { return network_; }

  // The likeliest first.
  std::vector<Finding> classify(Runner& runner, const PreparedImage& image, size_t count) const;

 private:
  std::vector<float> scores_of(const Tensor& output) const;

  ImageNetwork network_;
  Labels labels_;
  Scoring scoring_;
  bool gives_logits_;  // for certain
  size_t output_ = 0;
};

}  // namespace linnet::vision
