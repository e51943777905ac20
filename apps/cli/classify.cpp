#include "batch.h"
#include "command.h"
#include "image_flags.h"
#include "print.h"
#include "tasks/vision/results_json.h"

namespace linnet::cli {
namespace {

class ClassifyCommand : public Command {
 public:
  void declare(Options& options) override {
    vision_.declare(options);
    options.add("IMAGE", images_, "PNG, JPEG or WebP files").any_number().required();
    options.add("-k,--top-k", count_, "How many classes to give (default: 5)").range(1, 1 << 24);
    options.add("--labels", labels_, "The classes' names: a file, or imagenet or coco")
        .value_name("FILE");
    options.add("--scoring", scoring_, "How outputs become scores")
        .choices(choices_of(vision::kScoringNames));
    options.flag("--json", json_, "Print a list of the classes for each picture, as JSON");
  }

  void run() override {
    const vision::ClassifierOptions options = {
        vision_.options(), labels_,
        chosen<vision::Scoring>(scoring_, vision::kScoringNames).value_or(vision::Scoring::kAuto)};
    TraceReport report(vision_.engine);
    const vision::Classifier classifier(vision_.open(), options);
    Runner runner(classifier.network().model());
    runner.set_seed(vision_.engine.seed);
    runner.set_trace(report.trace());

    Batch batch(images_, json_);
    batch.for_each_picture(classifier.network(), runner, [&](const auto&, const auto& prepared) {
      const std::vector<vision::Finding> findings = classifier.classify(runner, prepared, count_);
      std::string text;
      for (const vision::Finding& finding : findings) {
        text += fmt::format("{:.4f}  {}\n", finding.score, on_one_line(finding.label));
      }
      batch.add(vision::findings_json(findings, false), text);
    });
    report.write();
    report.commit();
    batch.finish();
  }

 private:
  VisionFlags vision_;
  std::vector<std::string> images_;
  int count_ = 5;
  std::optional<std::string> labels_;
  std::optional<std::string> scoring_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> classify_command() { return std::make_unique<ClassifyCommand>(); }

}  // namespace linnet::cli
