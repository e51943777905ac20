// Classifying pictures, finding objects, and CTC. See linnet/vision.h.
#ifndef LINNET_CPP_VISION_HPP
#define LINNET_CPP_VISION_HPP

#include <string>
#include <vector>

#include "linnet/cpp/base.hpp"
#include "linnet/cpp/image.hpp"
#include "linnet/vision.h"

namespace linnet {
inline namespace v1 {

// The C structs, with their defaults filled in.
struct ClassifierOptions : linnet_classifier_options {
  ClassifierOptions() : linnet_classifier_options LINNET_CLASSIFIER_OPTIONS_INIT {}
};
struct ClassificationOptions : linnet_classification_options {
  ClassificationOptions() : linnet_classification_options LINNET_CLASSIFICATION_OPTIONS_INIT {}
};
struct DetectorOptions : linnet_detector_options {
  DetectorOptions() : linnet_detector_options LINNET_DETECTOR_OPTIONS_INIT {}
};
struct DetectionOptions : linnet_detection_options {
  DetectionOptions() : linnet_detection_options LINNET_DETECTION_OPTIONS_INIT {}
};
struct CtcReaderOptions : linnet_ctc_reader_options {
  CtcReaderOptions() : linnet_ctc_reader_options LINNET_CTC_READER_OPTIONS_INIT {}
};
struct CtcOptions : linnet_ctc_options {
  CtcOptions() : linnet_ctc_options LINNET_CTC_OPTIONS_INIT {}
};

class Findings : public Handle<linnet_findings, linnet_findings_destroy> {
 public:
  using Handle::Handle;

  size_t size() const { return detail::result_of<size_t>(linnet_findings_count, get()); }
  // Its label is valid as long as this is.
  linnet_finding operator[](size_t index) const {
    return detail::struct_of<linnet_finding>(linnet_findings_get, get(), index);
  }

  Image draw(const Image& image) const {
    return Image(detail::result_of<linnet_image*>(linnet_findings_draw, get(), image.get()));
  }
};

class Classifier : public Handle<linnet_classifier, linnet_classifier_destroy> {
 public:
  using Handle::Handle;

  static Classifier load(const std::string& name, const ClassifierOptions& options = {}) {
    return Classifier(
        detail::result_of<linnet_classifier*>(linnet_classifier_load, name.c_str(), &options));
  }

  Findings run(const Image& image, const ClassificationOptions& options = {}) const {
    return Findings(
        detail::result_of<linnet_findings*>(linnet_classifier_run, get(), image.get(), &options));
  }
};

class Detector : public Handle<linnet_detector, linnet_detector_destroy> {
 public:
  using Handle::Handle;

  static Detector load(const std::string& name, const DetectorOptions& options = {}) {
    return Detector(
        detail::result_of<linnet_detector*>(linnet_detector_load, name.c_str(), &options));
  }

  Findings run(const Image& image, const DetectionOptions& options = {}) const {
    return Findings(
        detail::result_of<linnet_findings*>(linnet_detector_run, get(), image.get(), &options));
  }
};

class CtcReader : public Handle<linnet_ctc_reader, linnet_ctc_reader_destroy> {
 public:
  using Handle::Handle;

  static CtcReader load(const std::string& name, const CtcReaderOptions& options = {}) {
    return CtcReader(
        detail::result_of<linnet_ctc_reader*>(linnet_ctc_reader_load, name.c_str(), &options));
  }

  std::string read(const Image& image, const CtcOptions& options = {}) const {
    return text_of(detail::result_of<linnet_findings*>(linnet_ctc_reader_read_image, get(),
                                                       image.get(), &options));
  }
  std::string read(const std::vector<float>& samples, int32_t sample_rate,
                   const CtcOptions& options = {}) const {
    return text_of(detail::result_of<linnet_findings*>(linnet_ctc_reader_read_sound, get(),
                                                       samples.data(), samples.size(), sample_rate,
                                                       &options));
  }

 private:
  static std::string text_of(linnet_findings* owned) { return Findings(owned)[0].label; }
};

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_VISION_HPP
