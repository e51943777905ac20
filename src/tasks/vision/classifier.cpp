#include "tasks/vision/classifier.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "tasks/common/scores.h"

namespace linnet::vision {
namespace {

// torchvision's way for PyTorch's layout, and else the plainest.
image::Preprocessing usual_steps(const Model& /*model*/, const InputForm& form) {
  constexpr image::Size kSize = {224, 224};
  if (form.layout == image::Layout::kChannelsLast || form.channels == 1) return {.size = kSize};
  return {.fit = image::Fit::kCrop,
          .size = kSize,
          .scaled = image::Size{256, 256},
          .crops_to_even = true,
          .normalization = image::kImageNet};
}

ImageNetwork network_of(const ModelBundle& model, const VisionOptions& options) {
  model.require_task(CheckpointTask::kClassifiesPictures);
  return {model, options, usual_steps};
}

Scoring stated_scoring(const ModelBundle& model) {
  const JsonField problem = model.json("config.json")["problem_type"];
  if (problem.present() && problem.text() == "multi_label_classification") return Scoring::kSigmoid;
  if (problem.present() && problem.text() == "regression") return Scoring::kNone;
  return Scoring::kAuto;
}

}  // namespace

Classifier::Classifier(const ModelBundle& model, const ClassifierOptions& options)
    : network_(network_of(model, options)),
      labels_(Labels::of(model, options.labels)),
      scoring_(options.scoring == Scoring::kAuto ? stated_scoring(model) : options.scoring),
      gives_logits_(model.is_checkpoint()) {
  const std::vector<Port>& ports = network_.model()->outputs();
  auto found = std::ranges::find(ports, "logits", &Port::name);
  if (found == ports.end()) found = std::ranges::find_if(ports, is_float, &Port::dtype);
  if (found == ports.end()) {
    fail(ErrorCode::kInvalidArgument, "{} gives no scores as floats; use it with `linnet run`",
         model.name);
  }
  output_ = found - ports.begin();
  gives_logits_ = gives_logits_ || found->name == "logits";
  network_.warn_of_guess();
}

std::vector<float> Classifier::scores_of(const Tensor& output) const {
  const auto is_long = [](int64_t size) { return size > 1; };
  if (output.elements() == 0 || std::ranges::count_if(output.shape, is_long) > 1) {
    fail(ErrorCode::kInvalidArgument,
         "it gives {}, and not a score for each class; try `linnet detect` or `linnet run`",
         output.describe());
  }
  labels_.check(output.elements());
  std::vector<float> scores(output.as<float>(), output.as<float>() + output.elements());
  Scoring scoring = scoring_;
  if (scoring == Scoring::kAuto) {
    scoring = scores.size() == 1 ? Scoring::kSigmoid : Scoring::kSoftmax;
    const bool is_done = scores.size() == 1 ? are_fractions(scores) : are_probabilities(scores);
    if (is_done && !gives_logits_) scoring = Scoring::kNone;
  }
  if (scoring == Scoring::kSoftmax) softmax(scores);
  if (scoring == Scoring::kSigmoid) std::ranges::transform(scores, scores.begin(), sigmoid);
  if (std::ranges::any_of(scores, [](float score) { return std::isnan(score); })) {
    fail(ErrorCode::kRuntime, "its scores are not numbers");
  }
  return scores;
}

std::vector<Finding> Classifier::classify(Runner& runner, const PreparedImage& image,
                                          size_t count) const {
  const Tensor output = network_.run(runner, image.tensor)[output_];
  std::vector<float> scores;
  try {
    scores = scores_of(output);
  } catch (const Error& error) {
    throw error.within(network_.model()->name());
  }
  std::vector<int64_t> ids(scores.size());
  std::iota(ids.begin(), ids.end(), 0);
  const auto end = ids.begin() + static_cast<ptrdiff_t>(std::min(count, ids.size()));
  std::ranges::partial_sort(ids, end, [&](int64_t a, int64_t b) {
    return std::pair(scores[b], a) < std::pair(scores[a], b);
  });
  std::vector<Finding> findings;
  for (const int64_t id : std::span(ids.begin(), end)) {
    findings.push_back({id, labels_.name(id, std::ssize(scores)), scores[id]});
  }
  return findings;
}

}  // namespace linnet::vision
