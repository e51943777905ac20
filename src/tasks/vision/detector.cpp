#include "tasks/vision/detector.h"

#include <algorithm>
#include <cctype>

#include "formats/declared_shape.h"
#include "image/canvas.h"
#include "tasks/vision/detection/anchors.h"
#include "tasks/vision/detection/suppression.h"
#include "tasks/vision/ultralytics.h"

namespace linnet::vision {
namespace {

using image::Fit;

// Those of each head's own library. An overlap of 1 suppresses nothing.
struct Habits {
  double threshold = 0.5;
  double overlap = 1;
};

Habits habits_of(Head head) {
  if (head == Head::kYolo) return {0.25, 0.7};
  if (head == Head::kYoloFinished) return {0.25, 1};
  if (has_one_output(head)) return {0.25, 0.45};
  if (head == Head::kSsd300) return {0.3, 0.45};
  if (head == Head::kSsdLite) return {0.3, 0.55};
  if (head == Head::kSsd || head == Head::kSsdFpn) return {0.3, 0.6};
  return head == Head::kEfficientDet || head == Head::kBoxes ? Habits{0.3, 0.5} : Habits();
}

image::Preprocessing steps_of(Head head, bool has_one_table) {
  constexpr image::Filter kPlain = image::Filter::kHalfPixel;
  if (head == Head::kYoloX) {
    return {.fit = Fit::kLetterboxCorner,
            .size = kYoloSteps.size,
            .filter = kPlain,
            .padding = kYoloSteps.padding,
            .is_bgr = true,
            .normalization = image::kRawLevels};
  }
  if (has_one_table) return kYoloSteps;
  if (head == Head::kDetr || head == Head::kDetrSigmoid || head == Head::kFinished) {
    // torchvision's detectors scale as DETR does, but normalise for themselves.
    return {.fit = Fit::kShortSide,
            .size = image::Size{800, 800},
            .longest_side = 1333,
            .normalization = head == Head::kFinished ? image::kZeroToOne : image::kImageNet};
  }
  if (head == Head::kEfficientDet) {
    return {.fit = Fit::kLetterboxCorner,
            .size = image::Size{320, 320},
            .padding = {128, 128, 128},
            .normalization = image::kMinusOneToOne};
  }
  if (head == Head::kSsd300) {
    return {.size = image::Size{300, 300},
            .filter = kPlain,
            .normalization = {{0.48235, 0.45882, 0.40784}, image::kRawLevels.deviation}};
  }
  if (!has_anchors(head)) return {.size = kYoloSteps.size};
  return {.size = image::Size{320, 320}, .filter = kPlain, .normalization = image::kMinusOneToOne};
}

// An output, with each name that it goes by in lower case.
struct Output {
  bool is_called(std::string_view part) const { return names.find(part) != std::string::npos; }

  std::string names;
  std::vector<DeclaredSize> sizes;
  bool has_floats = false;
};

std::vector<Output> outputs_of(const Model& network, const Manifest& manifest) {
  std::vector<Output> outputs;
  for (const Port& port : network.outputs()) {
    std::string names = port.name;
    for (const auto& [own, alias] : manifest.output_aliases) {
      if (own == port.name) names += ' ' + alias;
    }
    std::ranges::transform(names, names.begin(), [](unsigned char c) { return std::tolower(c); });
    outputs.push_back({names, DeclaredShape::parse(port.shape).sizes, is_float(port.dtype)});
  }
  return outputs;
}

size_t output_named(const std::string& name, const Model& network, const Manifest& manifest) {
  const auto aliased =
      std::ranges::find(manifest.output_aliases, name, &Manifest::Aliases::value_type::second);
  const std::vector<Port>& ports = network.outputs();
  auto found = std::ranges::find(ports, name, &Port::name);
  if (found == ports.end() && aliased != manifest.output_aliases.end()) {
    found = std::ranges::find(ports, aliased->first, &Port::name);
  }
  if (found != ports.end()) return found - ports.begin();
  std::string known;
  for (const Port& port : ports) known += (known.empty() ? "'" : ", '") + port.name + "'";
  fail(ErrorCode::kInvalidArgument, "it has no output '{}', only {}", name, known);
}

// Its original has a class for no object. Most of its descendants score each class by itself.
Head kind_of_detr(const ModelBundle& model) {
  const JsonField type = model.json("config.json")["model_type"];
  if (!type.is_text()) return Head::kAuto;
  const std::string name = type.text();
  return name == "detr" || name == "yolos" || name == "table-transformer" ? Head::kDetr
                                                                          : Head::kDetrSigmoid;
}

std::optional<UltralyticsNotes> checked_notes(const ModelBundle& model) {
  auto notes = UltralyticsNotes::of(model);
  if (notes && notes->task == "obb") {
    fail(ErrorCode::kNotImplemented, "its boxes are rotated; use it with `linnet run`");
  }
  return notes;
}

}  // namespace

Detector::Roles Detector::Roles::of(const Model& network, const ModelBundle& model,
                                    const DetectorOptions& options) {
  const std::vector<Output> outputs = outputs_of(network, model.manifest);
  std::optional<size_t> boxes;
  Roles roles = {.head = options.head};
  const auto choose = [&](std::optional<size_t>& role, const auto& suits) {
    for (size_t index = 0; index < outputs.size() && !role; ++index) {
      if (index != boxes && index != roles.scores && suits(outputs[index])) role = index;
    }
  };
  if (options.boxes) boxes = output_named(*options.boxes, network, model.manifest);
  if (options.scores) roles.scores = output_named(*options.scores, network, model.manifest);
  choose(boxes, [](const Output& output) { return output.is_called("box"); });
  choose(boxes, [](const Output& output) {
    return !output.sizes.empty() && output.sizes.back().fixed == 4 && !output.is_called("score");
  });
  roles.boxes = boxes.value_or(0);
  if (const auto notes = checked_notes(model)) {
    if (notes->is_finished && roles.head == Head::kAuto) roles.head = Head::kYoloFinished;
    roles.point_channels = notes->point_channels;
  }
  if (has_one_output(roles.head) ||
      ((!boxes || outputs.size() == 1) && roles.head == Head::kAuto)) {
    roles.scores.reset();
    return roles;
  }

  // TensorFlow gives the scores of all classes too, before that of each box's own.
  choose(roles.scores, [](const Output& output) { return output.is_called("detection_scores"); });
  choose(roles.scores, [](const Output& output) { return output.is_called("score"); });
  choose(roles.scores, [](const Output& output) { return output.is_called("logit"); });
  choose(roles.scores, [](const Output& output) {
    return output.has_floats && (output.sizes.size() == 2 || output.sizes.size() == 3);
  });
  choose(roles.scores, [](const Output& output) { return output.has_floats; });
  if (!boxes || !roles.scores) {
    fail(ErrorCode::kInvalidArgument,
         "its boxes and scores were not found; name those outputs with --boxes and --scores");
  }
  choose(roles.ids, [](const Output& output) {
    return output.is_called("label") || output.is_called("class");
  });
  choose(roles.ids, [](const Output& output) {
    return !output.has_floats && !output.is_called("num") && !output.is_called("count");
  });
  roles.is_like_detr = outputs[*boxes].is_called("pred_boxes") && !roles.ids;
  if (roles.head == Head::kAuto && roles.is_like_detr) roles.head = kind_of_detr(model);
  return roles;
}

// They are needed before the first run, so only the names and the declared shapes can tell.
image::Preprocessing Detector::usual_steps(const Roles& roles, const Model& network,
                                           const InputForm& form) {
  if (roles.head != Head::kAuto || !roles.scores) return steps_of(roles.head, !roles.scores);
  const auto sizes = DeclaredShape::parse(network.outputs()[roles.boxes].shape).sizes;
  Head head = Head::kAuto;
  if (roles.is_like_detr) {
    head = Head::kDetr;
  } else if (roles.ids && sizes.size() == 2) {
    head = Head::kFinished;
  } else if (form.width && form.height && sizes.size() >= 3) {
    head = head_with_anchors(sizes[1].fixed.value_or(0), {*form.width, *form.height});
  }
  return steps_of(head, false);
}

ImageNetwork Detector::network_of(const ModelBundle& model, const DetectorOptions& options) {
  model.require_task(CheckpointTask::kFindsObjects);
  return {model, options, [&](const Model& network, const InputForm& form) {
            return usual_steps(Roles::of(network, model, options), network, form);
          }};
}

Detector::Detector(const ModelBundle& model, const DetectorOptions& options)
    : network_(network_of(model, options)),
      labels_(Labels::of(model, options.labels)),
      roles_(Roles::of(*network_.model(), model, options)),
      anchor_scale_(options.anchor_scale) {
  // All YOLOs from Ultralytics agree.
  if (roles_.scores) network_.warn_of_guess();
}

HeadOutputs Detector::arrange(const std::vector<Tensor>& outputs) const {
  HeadOutputs arranged = {outputs[roles_.boxes]};
  if (roles_.scores) arranged.scores = outputs[*roles_.scores];
  if (roles_.ids) arranged.ids = outputs[*roles_.ids];
  arranged.is_tensorflow =
      network_.model()->outputs()[roles_.boxes].name.starts_with("detection_boxes");
  arranged.is_like_detr = roles_.is_like_detr;
  arranged.extra_channels = roles_.point_channels;
  if (!roles_.scores && outputs.size() == 2 && outputs[1].shape.rank() == 4) {
    arranged.extra_channels = outputs[1].shape[1];
  }
  return arranged;
}

std::vector<Finding> Detector::detect(Runner& runner, const PreparedImage& image,
                                      const DetectionLimits& limits) const {
  const std::vector<Tensor> values = network_.run(runner, image.tensor);
  const HeadOutputs outputs = arrange(values);
  const image::Placement& placement = image.placement;
  const HeadSettings settings = {placement.tensor, labels_.count(), anchor_scale_};
  Head head = roles_.head;
  Candidates found;
  try {
    if (head == Head::kAuto) head = recognize_head(outputs, settings);
    if (head == Head::kYoloX && roles_.head != head) {
      fail(ErrorCode::kInvalidArgument,
           "its boxes are not decoded; if it is YOLOX, give --head yolox");
    }
    found =
        find_candidates(head, outputs, settings,
                        static_cast<float>(limits.threshold.value_or(habits_of(head).threshold)));
    labels_.check(found.classes);
  } catch (const Error& error) {
    throw error.within(network_.model()->name());
  }

  // Detectors with anchors compare boxes after clipping them, and others before.
  const image::Box whole = image::whole_box(placement.picture);
  for (Candidate& candidate : found.all) {
    candidate.box = placement.to_picture(candidate.box);
    if (has_anchors(head)) candidate.box = candidate.box.clipped(whole);
  }
  std::erase_if(found.all, [&](const Candidate& candidate) {
    const image::Box shown = candidate.box.clipped(whole);
    return !(shown.width() > 0 && shown.height() > 0);
  });
  const auto overlap = static_cast<float>(limits.overlap.value_or(habits_of(head).overlap));
  // A finished head does not show how many classes it has. These two libraries count from 1.
  const bool is_torchvision = outputs.boxes.shape.rank() == 2;
  const int64_t classes = head == Head::kFinished && (is_torchvision || outputs.is_tensorflow)
                              ? Labels::kCocoFromOne
                              : found.classes;
  std::vector<Finding> findings;
  for (const Candidate& kept : suppress_overlaps(std::move(found.all), overlap, limits.count)) {
    findings.push_back(
        {kept.id, labels_.name(kept.id, classes), kept.score, kept.box.clipped(whole)});
  }
  return findings;
}

image::Image draw_findings(const image::Image& picture, std::span<const Finding> findings) {
  std::vector<image::LabelledBox> boxes;
  for (const Finding& finding : findings) {
    boxes.push_back(
        {finding.box, fmt::format("{} {:.2f}", finding.label, finding.score), finding.id});
  }
  return image::with_boxes(picture, boxes);
}

}  // namespace linnet::vision
