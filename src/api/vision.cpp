#include "linnet/vision.h"

#include "api/arguments.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/images.h"
#include "api/models.h"
#include "api/schedulers.h"
#include "audio/resampler.h"
#include "base/idle_pool.h"
#include "engine/shared_threads.h"
#include "tasks/transcription/speller.h"
#include "tasks/vision/detector.h"
#include "tasks/vision/line_reader.h"

namespace linnet::api {
namespace {

using vision::Finding;

struct FindingsObject {
  using Handle = linnet_findings;
  static constexpr std::string_view kKind = "findings";

  std::vector<Finding> all;
};

linnet_findings* publish_findings(std::vector<Finding> all) {
  return publish(std::make_shared<FindingsObject>(FindingsObject{std::move(all)}));
}

linnet_findings* publish_text(const CtcText& read) {
  return publish_findings({{.label = read.text, .score = read.confidence}});
}

// A task with one ImageNetwork, and the working memory of one call for the next.
template <typename Task>
struct Looker {
  // `work` gets a runner and the prepared picture.
  template <typename Work>
  auto look_at(const linnet_image* image, linnet_priority priority, const Work& work) {
    const image::Picture picture = picture_of(image);
    const AllocatorScope scope(allocator);
    const auto runner = runners.take();
    runner->job().set_urgency(urgency_of(priority, LINNET_FOREVER));
    return work(*runner, task->network().prepare(*runner, picture));
  }

  std::unique_ptr<const Task> task;
  std::shared_ptr<Allocator> allocator;
  IdlePool<Runner> runners{1, [this] { return std::make_unique<Runner>(task->network().model()); }};
};

struct ClassifierObject : Looker<vision::Classifier> {
  using Handle = linnet_classifier;
  static constexpr std::string_view kKind = "classifier";
};

struct DetectorObject : Looker<vision::Detector> {
  using Handle = linnet_detector;
  static constexpr std::string_view kKind = "detector";
};

// It has either a task or a listener.
struct CtcObject : Looker<vision::LineReader> {
  using Handle = linnet_ctc_reader;
  static constexpr std::string_view kKind = "reader";

  std::shared_ptr<const SpellingModel> listener;
  IdlePool<Speller> spellers{1, [this] { return std::make_unique<Speller>(listener); }};
};

linnet_ctc_options ctc_options(const linnet_ctc_options* options) {
  const auto given = read_options(options, linnet_ctc_options LINNET_CTC_OPTIONS_INIT);
  checked_number(given.beam_width, 1, kMaxBeamWidth, "beam_width");
  return given;
}

}  // namespace
}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_findings_count(const linnet_findings* findings, size_t* count) {
  return guarded(__func__, [&] {
    size_t& result = result_argument(count, "count");
    result = lookup<FindingsObject>(findings)->all.size();
  });
}

linnet_status linnet_findings_get(const linnet_findings* findings, size_t index,
                                  linnet_finding* finding) {
  return guarded(__func__, [&] {
    const StructResult result(finding, "finding");
    const auto object = lookup<FindingsObject>(findings);
    check_index(index, object->all.size(), "findings");
    const Finding& found = object->all[index];
    result.set({.id = found.id,
                .label = found.label.c_str(),
                .score = found.score,
                .box = box_of(found.box)});
  });
}

linnet_status linnet_findings_draw(const linnet_findings* findings, const linnet_image* image,
                                   linnet_image** drawn) {
  return guarded(__func__, [&] {
    linnet_image*& result = result_argument(drawn, "drawn");
    const auto object = lookup<FindingsObject>(findings);
    const image::Picture picture = picture_of(image);
    result =
        publish_picture({vision::draw_findings(picture.pixels(), object->all), picture.name()});
  });
}

linnet_status linnet_findings_destroy(linnet_findings* findings) {
  return guarded(__func__, [&] { retire<FindingsObject>(findings); });
}

linnet_status linnet_classifier_load(const char* name, const linnet_classifier_options* options,
                                     linnet_classifier** classifier) {
  return guarded(__func__, [&] {
    linnet_classifier*& result = result_argument(classifier, "classifier");
    const auto given =
        read_options(options, linnet_classifier_options LINNET_CLASSIFIER_OPTIONS_INIT);
    const ModelSettings settings = model_settings(given.model);
    const auto scoring =
        choice_of<vision::Scoring>(given.scoring, vision::kScoringNames, "scoring");
    const vision::ClassifierOptions loading = {{settings.engine, image_settings(given.image)},
                                               optional_text(given.labels),
                                               scoring.value_or(vision::Scoring::kAuto)};
    const AllocatorScope scope(settings.allocator);
    auto object = std::make_shared<ClassifierObject>();
    object->task =
        std::make_unique<vision::Classifier>(ModelBundle::open(required(name, "name")), loading);
    object->allocator = settings.allocator;
    result = publish(std::move(object));
  });
}

linnet_status linnet_classifier_destroy(linnet_classifier* classifier) {
  return guarded(__func__, [&] { retire<ClassifierObject>(classifier); });
}

linnet_status linnet_classifier_run(const linnet_classifier* classifier, const linnet_image* image,
                                    const linnet_classification_options* options,
                                    linnet_findings** findings) {
  return guarded(__func__, [&] {
    linnet_findings*& result = result_argument(findings, "findings");
    const auto object = lookup<ClassifierObject>(classifier);
    const auto given =
        read_options(options, linnet_classification_options LINNET_CLASSIFICATION_OPTIONS_INIT);
    checked_number(given.count, 1, INT32_MAX, "count");
    result = object->look_at(image, given.priority, [&](Runner& runner, const auto& prepared) {
      return publish_findings(object->task->classify(runner, prepared, given.count));
    });
  });
}

linnet_status linnet_detector_load(const char* name, const linnet_detector_options* options,
                                   linnet_detector** detector) {
  return guarded(__func__, [&] {
    linnet_detector*& result = result_argument(detector, "detector");
    const auto given = read_options(options, linnet_detector_options LINNET_DETECTOR_OPTIONS_INIT);
    const ModelSettings settings = model_settings(given.model);
    const auto head = choice_of<vision::Head>(given.head, vision::kHeadNames, "head");
    vision::DetectorOptions loading = {{settings.engine, image_settings(given.image)},
                                       optional_text(given.labels),
                                       head.value_or(vision::Head::kAuto),
                                       optional_text(given.boxes),
                                       optional_text(given.scores)};
    if (given.anchor_scale != 0) {
      loading.anchor_scale = checked_number(given.anchor_scale, 0.1, 100, "anchor_scale");
    }
    const AllocatorScope scope(settings.allocator);
    auto object = std::make_shared<DetectorObject>();
    object->task =
        std::make_unique<vision::Detector>(ModelBundle::open(required(name, "name")), loading);
    object->allocator = settings.allocator;
    result = publish(std::move(object));
  });
}

linnet_status linnet_detector_destroy(linnet_detector* detector) {
  return guarded(__func__, [&] { retire<DetectorObject>(detector); });
}

linnet_status linnet_detector_run(const linnet_detector* detector, const linnet_image* image,
                                  const linnet_detection_options* options,
                                  linnet_findings** findings) {
  return guarded(__func__, [&] {
    linnet_findings*& result = result_argument(findings, "findings");
    const auto object = lookup<DetectorObject>(detector);
    const auto given =
        read_options(options, linnet_detection_options LINNET_DETECTION_OPTIONS_INIT);
    const auto share = [](double value, std::string_view name) {
      return value < 0 ? std::nullopt : std::optional(checked_number(value, 0, 1, name));
    };
    checked_number(given.count, 1, vision::kMaxDetections, "count");
    const vision::DetectionLimits limits = {share(given.threshold, "threshold"),
                                            share(given.overlap, "overlap"),
                                            static_cast<size_t>(given.count)};
    result = object->look_at(image, given.priority, [&](Runner& runner, const auto& prepared) {
      return publish_findings(object->task->detect(runner, prepared, limits));
    });
  });
}

linnet_status linnet_ctc_reader_load(const char* name, const linnet_ctc_reader_options* options,
                                     linnet_ctc_reader** reader) {
  return guarded(__func__, [&] {
    linnet_ctc_reader*& result = result_argument(reader, "reader");
    const auto given =
        read_options(options, linnet_ctc_reader_options LINNET_CTC_READER_OPTIONS_INIT);
    const ModelSettings settings = model_settings(given.model);
    vision::VisionOptions loading = {settings.engine, image_settings(given.image)};
    loading.engine.scheduler = scheduler_for(loading.engine);
    const AllocatorScope scope(settings.allocator);
    ModelBundle model = ModelBundle::open(required(name, "name"));
    model.require_task(CheckpointTask::kSpellsSpeech);
    model.loaded = model.load(loading.engine);

    auto object = std::make_shared<CtcObject>();
    object->allocator = settings.allocator;
    if (reads_waveform(*model.loaded)) {
      object->listener = SpellingModel::load(model, loading.engine, optional_text(given.alphabet));
    } else {
      object->task =
          std::make_unique<vision::LineReader>(model, loading, optional_text(given.alphabet));
    }
    result = publish(std::move(object));
  });
}

linnet_status linnet_ctc_reader_destroy(linnet_ctc_reader* reader) {
  return guarded(__func__, [&] { retire<CtcObject>(reader); });
}

linnet_status linnet_ctc_reader_read_image(const linnet_ctc_reader* reader,
                                           const linnet_image* image,
                                           const linnet_ctc_options* options,
                                           linnet_findings** findings) {
  return guarded(__func__, [&] {
    linnet_findings*& result = result_argument(findings, "findings");
    const auto object = lookup<CtcObject>(reader);
    const linnet_ctc_options given = ctc_options(options);
    if (!object->task)
      fail(ErrorCode::kInvalidArgument, "this model reads sound, and not pictures");
    result = object->look_at(image, given.priority, [&](Runner& runner, const auto& prepared) {
      return publish_text(object->task->read(runner, prepared, given.beam_width));
    });
  });
}

linnet_status linnet_ctc_reader_read_sound(const linnet_ctc_reader* reader, const float* samples,
                                           size_t count, int32_t sample_rate,
                                           const linnet_ctc_options* options,
                                           linnet_findings** findings) {
  return guarded(__func__, [&] {
    linnet_findings*& result = result_argument(findings, "findings");
    const auto object = lookup<CtcObject>(reader);
    const linnet_ctc_options given = ctc_options(options);
    if (object->task) fail(ErrorCode::kInvalidArgument, "this model reads pictures, and not sound");
    const std::vector<float> sound = resample(array_argument(samples, count, "samples"),
                                              sample_rate, object->listener->sample_rate);
    const AllocatorScope scope(object->allocator);
    const auto speller = object->spellers.take();
    speller->runner().job().set_urgency(urgency_of(given.priority, LINNET_FOREVER));
    result = publish_text(speller->spell(sound, given.beam_width));
  });
}
