#include "linnet/vision.h"

#include <array>

#include "arrays.h"
#include "linnet/page.h"
#include "parts.h"
#include "values.h"

namespace linnet::python {
namespace {

using Image = Handle<linnet_image, linnet_image_destroy, InChild::kUsable>;
using Findings = Handle<linnet_findings, linnet_findings_destroy>;
using Answerer = Handle<linnet_answerer, linnet_answerer_destroy>;

Image load_image(nb::handle given) {
  const char* path = text_of(given, "the picture's path");
  Image image;
  call([&] { return linnet_image_load(path, image.out()); });
  return image;
}

Image decode_image(const nb::bytes& file) {
  const std::string_view bytes = bytes_of(file, "the picture");
  Image image;
  call([&] { return linnet_image_decode(bytes.data(), bytes.size(), image.out()); });
  return image;
}

Image image_of_pixels(nb::handle pixels) {
  const Borrowed borrowed(pixels, LINNET_DTYPE_U8, "the argument", "image");
  const linnet_tensor* tensor = borrowed.get();
  Image image;
  call([&] { return linnet_image_from_tensor(tensor, image.out()); });
  return image;
}

nb::tuple corners_of(const linnet_box& box) {
  return nb::make_tuple(box.left, box.top, box.right, box.bottom);
}

nb::list findings_list(const Findings& findings) {
  size_t count = 0;
  check(linnet_findings_count(findings.get(), &count));
  nb::list list;
  for (size_t index = 0; index < count; ++index) {
    const auto one = struct_of<linnet_finding>(linnet_findings_get, findings.get(), index);
    list.append(nb::make_tuple(one.id, decoded(one.label), one.score, corners_of(one.box)));
  }
  return list;
}

// The options that every model of pictures takes. It points into itself.
struct PictureOptions : Options {
  explicit PictureOptions(const nb::dict& given) : Options(given), model(read_model_options()) {
    read("width", image.width);
    read("height", image.height);
    read("fit", image.fit);
    read("crop_fraction", image.crop_fraction);
    read("filter", image.filter);
    read("normalize", image.normalization);
    read("layout", image.layout);
    read("colours", image.colours);
    image.mean = read_three("mean", mean);
    image.deviation = read_three("std", deviation);
  }
  PictureOptions(const PictureOptions&) = delete;
  PictureOptions& operator=(const PictureOptions&) = delete;

  const double* read_three(const char* key, std::array<double, 3>& numbers) {
    const nb::object given = take(key);
    if (given.is_none()) return nullptr;
    const nb::tuple values(given);
    for (size_t index = 0; index < numbers.size(); ++index) {
      if (values.size() == numbers.size() && nb::try_cast(values[index], numbers[index])) continue;
      fail(LINNET_ERROR_INVALID_ARGUMENT, "'" + std::string(key) + "' must be three numbers");
    }
    return numbers.data();
  }

  linnet_model_options model;
  linnet_image_options image = LINNET_IMAGE_OPTIONS_INIT;
  std::array<double, 3> mean{};
  std::array<double, 3> deviation{};
};

class Classifier {
 public:
  Classifier(nb::handle given_name, const nb::dict& given) {
    PictureOptions options(given);
    linnet_classifier_options settings = {sizeof settings, &options.model, &options.image};
    options.read("labels", settings.labels);
    options.read("scoring", settings.scoring);
    options.finish();
    const char* name = text_of(given_name, "the model's name");
    call([&] { return linnet_classifier_load(name, &settings, handle_.out()); });
  }

  nb::list run(const Image& given_image, const nb::dict& given) const {
    linnet_classification_options settings = LINNET_CLASSIFICATION_OPTIONS_INIT;
    Options(given).read("top_k", settings.count);
    const linnet_classifier* classifier = handle_.get();
    const linnet_image* image = given_image.get();
    Findings findings;
    call([&] { return linnet_classifier_run(classifier, image, &settings, findings.out()); });
    return findings_list(findings);
  }

 private:
  Handle<linnet_classifier, linnet_classifier_destroy> handle_;
};

class Detector {
 public:
  Detector(nb::handle given_name, const nb::dict& given) {
    PictureOptions options(given);
    linnet_detector_options settings = {sizeof settings, &options.model, &options.image};
    options.read("labels", settings.labels);
    options.read("head", settings.head);
    options.read("boxes", settings.boxes);
    options.read("scores", settings.scores);
    options.finish();
    const char* name = text_of(given_name, "the model's name");
    call([&] { return linnet_detector_load(name, &settings, handle_.out()); });
  }

  nb::list run(const Image& given_image, const nb::dict& given) const {
    Options options(given);
    linnet_detection_options settings = LINNET_DETECTION_OPTIONS_INIT;
    const char* path = nullptr;
    options.read("max_det", settings.count);
    options.read("threshold", settings.threshold);
    options.read("overlap", settings.overlap);
    options.read("draw", path);
    const linnet_detector* detector = handle_.get();
    const linnet_image* image = given_image.get();
    Findings findings;
    call([&] { return linnet_detector_run(detector, image, &settings, findings.out()); });
    if (path != nullptr) draw(findings.get(), image, path);
    return findings_list(findings);
  }

 private:
  static void draw(const linnet_findings* findings, const linnet_image* image, const char* path) {
    Image drawn;
    call([&] { return linnet_findings_draw(findings, image, drawn.out()); });
    const linnet_image* result = drawn.get();
    call([&] { return linnet_image_save(result, path); });
  }

  Handle<linnet_detector, linnet_detector_destroy> handle_;
};

nb::object excerpt_record(const linnet_excerpt& excerpt) {
  if (excerpt.text == nullptr) return nb::none();
  return record("text", excerpt.text, "confidence", excerpt.confidence, "box",
                corners_of(excerpt.box));
}

Answerer load_answerer(nb::handle given_name, const nb::dict& given) {
  Options options(given);
  const linnet_model_options model = options.read_model_options();
  const char* name = text_of(given_name, "the model's name");
  Answerer answerer;
  call([&] { return linnet_answerer_load(name, &model, answerer.out()); });
  return answerer;
}

class Extractor {
 public:
  explicit Extractor(const nb::dict& given) {
    Options options(given);
    const linnet_model_options model = options.read_model_options();
    linnet_ocr_options settings = {sizeof settings, &model};
    const char* place = nullptr;
    options.read("ocr", place);
    options.read("detector", settings.detector);
    options.read("recognizer", settings.recognizer);
    options.read("alphabet", settings.alphabet);
    options.finish();
    call([&] { return linnet_ocr_load(place, &settings, handle_.out()); });
  }

  nb::dict run(const Image& given_image, const nb::tuple& questions, const Answerer* given_answerer,
               const nb::dict& given) const {
    Options options(given);
    linnet_page_options settings = LINNET_PAGE_OPTIONS_INIT;
    options.read("date_order", settings.date_order);
    const linnet_ocr* ocr = handle_.get();
    const linnet_image* image = given_image.get();
    Handle<linnet_page, linnet_page_destroy> result;
    call([&] { return linnet_ocr_read(ocr, image, &settings, result.out()); });

    const linnet_page* page = result.get();
    const auto info = struct_of<linnet_page_info>(linnet_page_get_info, page);
    nb::list lines;
    for (size_t index = 0; index < info.line_count; ++index) {
      lines.append(excerpt_record(struct_of<linnet_excerpt>(linnet_page_get_line, page, index)));
    }
    nb::list answers;
    const linnet_answerer* answerer = given_answerer != nullptr ? given_answerer->get() : nullptr;
    for (const char* question : texts_of(questions, "a question")) {
      linnet_excerpt answer = LINNET_EXCERPT_INIT;
      call([&] { return linnet_page_ask(page, answerer, question, &answer); });
      answers.append(excerpt_record(answer));
    }
    return record("text", info.text, "lines", lines, "receipt", info.receipt_json, "answers",
                  answers);
  }

 private:
  Handle<linnet_ocr, linnet_ocr_destroy> handle_;
};

}  // namespace

void add_vision(nb::module_& module) {
  nb::class_<Image>(module, "Image")
      .def_static("load", load_image)
      .def_static("decode", decode_image)
      .def_static("of_pixels", image_of_pixels, nb::arg().none());
  nb::class_<Classifier>(module, "Classifier")
      .def(nb::init<nb::handle, const nb::dict&>())
      .def("run", &Classifier::run);
  nb::class_<Detector>(module, "Detector")
      .def(nb::init<nb::handle, const nb::dict&>())
      .def("run", &Detector::run);
  nb::class_<Answerer>(module, "Answerer").def_static("load", load_answerer);
  nb::class_<Extractor>(module, "Extractor")
      .def(nb::init<const nb::dict&>())
      .def("run", &Extractor::run, nb::arg(), nb::arg(), nb::arg().none(), nb::arg());
}

}  // namespace linnet::python
