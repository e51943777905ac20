#include "linnet/cpp/vision.hpp"

#include <array>
#include <memory>

#include "bindings/js/native/request.h"

namespace linnet::web {
namespace {

val describe(const Findings& findings, bool has_boxes) {
  val all = val::array();
  for (size_t index = 0; index < findings.size(); ++index) {
    const linnet_finding finding = findings[index];
    val described = val::object();
    described.set("id", static_cast<double>(finding.id));
    described.set("label", std::string(finding.label));
    described.set("score", finding.score);
    if (has_boxes) {
      const auto& [left, top, right, bottom] = finding.box;
      const std::array corners = {left, top, right, bottom};
      described.set("box", val::array(corners.begin(), corners.end()));
    }
    all.set(index, described);
  }
  return all;
}

// `image` must outlive the result.
template <typename Settings>
Settings settings_of(const ModelOptions& model, Options& options, ImageOptions& image) {
  options.read("width", image.width);
  options.read("height", image.height);
  options.read("fit", image.fit);
  options.read("normalization", image.normalization);
  Settings settings;
  settings.model = &model;
  settings.image = &image;
  options.read("labels", settings.labels);
  return settings;
}

Image image_of(const Options& call) { return Image::from_tensor(to_tensor(call["pixels"])); }

}  // namespace

Loaded load_classifier(const std::string& path, const ModelOptions& model, Options& options) {
  ImageOptions image;
  const auto classifier = std::make_shared<Classifier>(
      Classifier::load(path, settings_of<ClassifierOptions>(model, options, image)));
  return {[classifier](Options& call) {
    ClassificationOptions settings;
    call.read("topK", settings.count);
    return describe(classifier->run(image_of(call), settings), /*has_boxes=*/false);
  }};
}

Loaded load_detector(const std::string& path, const ModelOptions& model, Options& options) {
  ImageOptions image;
  auto loading = settings_of<DetectorOptions>(model, options, image);
  options.read("head", loading.head);
  const auto detector = std::make_shared<Detector>(Detector::load(path, loading));
  return {[detector](Options& call) {
    DetectionOptions settings;
    call.read("maxBoxes", settings.count);
    call.read("threshold", settings.threshold);
    call.read("overlap", settings.overlap);
    return describe(detector->run(image_of(call), settings), /*has_boxes=*/true);
  }};
}

}  // namespace linnet::web
