#include "base/log.h"
#include "batch.h"
#include "command.h"
#include "drawing.h"
#include "image_flags.h"
#include "print.h"
#include "tasks/vision/detector.h"
#include "tasks/vision/results_json.h"

namespace linnet::cli {
namespace {

std::string table_of(std::span<const vision::Finding> findings) {
  Table rows;
  for (const auto& [id, label, score, box] : findings) {
    rows.push_back({fmt::format("{:.4f}", score), on_one_line(label),
                    fmt::format("[{:.0f}, {:.0f}, {:.0f}, {:.0f}]", box.left, box.top, box.right,
                                box.bottom)});
  }
  return format_table(rows);
}

class DetectCommand : public Command {
 public:
  void declare(Options& options) override {
    vision_.declare(options);
    options.add("IMAGE", images_, "PNG, JPEG or WebP files").any_number().required();
    options.add("--draw", draw_, "Write the picture with labelled boxes").value_name("FILE.png");
    options.add("--threshold", limits_.threshold, "Keep what scores above this").range(0, 1);
    options.add("--iou", limits_.overlap, "Drop a box that overlaps a better one by more than this")
        .range(0, 1);
    options.add("--max-det", count_, "The most boxes for a picture (default: 100)")
        .range(1, vision::kMaxDetections);
    options.add("--labels", options_.labels, "The classes' names: a file, or coco")
        .value_name("FILE");
    options.add("--head", head_, "The form of the outputs, if their shapes do not show it")
        .choices(choices_of(vision::kHeadNames));
    options.add("--boxes", options_.boxes, "The output that holds the boxes").value_name("NAME");
    options.add("--scores", options_.scores, "The output that holds the scores").value_name("NAME");
    options
        .add("--anchor-scale", options_.anchor_scale, "The side of a pyramid's anchors, in cells")
        .range(0.1, 100);
    options.flag("--json", json_, "Print a list of the objects for each picture, as JSON");
  }

  void run() override {
    static_cast<vision::VisionOptions&>(options_) = vision_.options();
    options_.head = chosen<vision::Head>(head_, vision::kHeadNames).value_or(vision::Head::kAuto);
    limits_.count = count_;
    const Drawings drawings(draw_, images_);
    TraceReport report(vision_.engine);
    const vision::Detector detector(vision_.open(), options_);
    Runner runner(detector.network().model());
    runner.set_seed(vision_.engine.seed);
    runner.set_trace(report.trace());

    Batch batch(images_, json_);
    const auto detect = [&](const image::Picture& picture, const vision::PreparedImage& prepared) {
      const std::vector<vision::Finding> findings = detector.detect(runner, prepared, limits_);
      if (drawings.are_wanted()) {
        drawings.write(batch.position(),
                       vision::draw_findings(picture.pixels(&detector.network().pool()), findings));
      }
      if (findings.empty() && !json_) warn(fmt::format("nothing was found in {}", picture.name()));
      batch.add(vision::findings_json(findings, true), table_of(findings));
    };
    batch.for_each_picture(detector.network(), runner, detect);
    report.write();
    report.commit();
    batch.finish();
  }

 private:
  VisionFlags vision_;
  std::vector<std::string> images_;
  std::optional<std::string> draw_;
  vision::DetectorOptions options_;
  vision::DetectionLimits limits_;
  int count_ = 100;
  std::optional<std::string> head_;
  bool json_ = false;
};

}  // namespace

std::unique_ptr<Command> detect_command() { return std::make_unique<DetectCommand>(); }

}  // namespace linnet::cli
