#include <cstdlib>

#include "base/log.h"
#include "base/unicode.h"
#include "batch.h"
#include "command.h"
#include "drawing.h"
#include "engine/shared_threads.h"
#include "image/canvas.h"
#include "image_flags.h"
#include "print.h"
#include "tasks/vision/answerer.h"
#include "tasks/vision/ocr/page_reader.h"
#include "tasks/vision/results_json.h"

namespace linnet::cli {
namespace {

using vision::Excerpt;
using vision::Page;

// What one picture gave, in each form.
struct Result {
  Json json;
  std::string text;
  std::vector<image::LabelledBox> boxes;
};

Result of_page(const Page& page, bool is_aligned) {
  Result result = {vision::page_json(page), is_aligned ? page.aligned_text() : page.text()};
  for (const vision::Line& line : page.lines) {
    for (const vision::Cell& cell : line.cells) {
      result.boxes.push_back({Excerpt::of(cell.letters).box, "", cell.column});
    }
  }
  return result;
}

Result of_receipt(const vision::Receipt& receipt) {
  Result result = {vision::receipt_json(receipt)};
  result.text = result.json.text() + '\n';
  int64_t kind = 0;
  const auto mark = [&](const auto& field, const char* label) {
    ++kind;
    if (field) result.boxes.push_back({field->source.box, label, kind});
  };
  mark(receipt.total, "total");
  mark(receipt.date, "date");
  mark(receipt.merchant, "merchant");
  mark(receipt.tax, "tax");
  for (const vision::ReceiptItem& item : receipt.items)
    result.boxes.push_back({item.amount.source.box});
  return result;
}

class ExtractCommand : public Command {
 public:
  void declare(Options& options) override {
    options.add("IMAGE", images_, "PNG, JPEG or WebP files").any_number().required();
    options.add("--ocr", place_, "The folder or the hub repository of PP-OCR's ONNX models")
        .value_name("MODELS");
    options.add("--ocr-det", files_.detector, "Use this text detector").value_name("MODEL");
    options.add("--ocr-rec", files_.recognizer, "Use this recogniser").value_name("MODEL");
    options.add("--alphabet", files_.alphabet, "The recogniser's characters").value_name("FILE");
    const Option text = options.flag("--text", text_, "Print the text, and not a receipt's fields");
    const Option layout = options.flag("--layout", layout_, "The same, with the columns aligned");
    options.add("--ask", questions_, "Answer with a part of the text; may be repeated")
        .value_name("QUESTION")
        .excludes(text)
        .excludes(layout);
    options
        .add("--qa", answerer_name_,
             fmt::format("The model for --ask (default: {})", answerer_name_))
        .value_name("MODEL");
    options
        .add("--date-order", date_order_, "How to read 03/04/31 (default: as the receipt suggests)")
        .choices(choices_of(vision::kDateOrderNames));
    options.add("--draw", draw_, "Write the picture with what was found").value_name("FILE.png");
    options.flag("--json", json_, "Print the text or the answers as JSON, with boxes");
    engine_.declare(options);
  }

  void run() override {
    check_usage();
    ModelOptions options = engine_.model_options();
    options.scheduler = scheduler_for(options);
    const Drawings drawings(draw_, images_);
    TraceReport report(engine_);
    files_.complete_from(place_);
    vision::PageReader reader(vision::OcrModels::load(files_, options));
    reader.set_trace(report.trace());
    if (!questions_.empty()) answerer_.emplace(ModelBundle::open(answerer_name_), options);

    // One picture gives one value, and several give a list.
    const bool as_json = json_ || (!text_ && !layout_ && questions_.empty());
    Batch batch(images_, as_json && images_.size() > 1);
    for (const std::string& file : images_) {
      std::optional<image::Picture> picture;
      Page page;
      try {
        picture = open_picture(file);
        page = reader.read(*picture);
      } catch (const Error& error) {
        batch.add_failure(error);
        continue;
      }
      if (page.lines.empty()) warn(fmt::format("no text was found in {}", picture->name()));
      const Result result = result_for(page);
      if (drawings.are_wanted()) {
        drawings.write(batch.position(), image::with_boxes(picture->pixels(), result.boxes));
      }
      batch.add(result.json, as_json ? result.json.text() + '\n' : result.text);
    }
    report.write();
    report.commit();
    batch.finish();
  }

 private:
  void check_usage() {
    if (const char* usual = std::getenv("LINNET_OCR"); usual != nullptr && place_.empty())
      place_ = usual;
    if (place_.empty() && !(files_.detector && files_.recognizer)) {
      throw UsageError(
          "name the folder or the hub repository of PP-OCR's ONNX models with --ocr, or in "
          "LINNET_OCR");
    }
    for (const std::string& question : questions_) {
      if (question.empty() || !is_utf8(question))
        throw UsageError("--ask needs a question, in UTF-8");
    }
  }

  Result result_for(const Page& page) const {
    if (text_ || layout_) return of_page(page, layout_);
    if (!answerer_) {
      const auto order = chosen<vision::DateOrder>(date_order_, vision::kDateOrderNames);
      return of_receipt(vision::Receipt::read(page, order.value_or(vision::DateOrder::kAuto)));
    }
    Runner runner(answerer_->model());
    Result result;
    std::vector<Json> answers;
    for (const std::string& question : questions_) {
      const std::optional<Excerpt> answer = answerer_->answer(runner, page, question);
      if (answer) result.boxes.push_back({answer->box, question, std::ssize(answers)});
      if (!answer && !json_) warn(fmt::format("no answer was found to '{}'", question));
      result.text += (answer ? answer->text : "") + '\n';
      answers.push_back(vision::answer_json(question, answer));
    }
    result.json = answers.size() == 1 ? answers[0] : Json(answers);
    return result;
  }

  std::vector<std::string> images_;
  std::string place_;
  vision::OcrFiles files_;
  bool text_ = false;
  bool layout_ = false;
  std::vector<std::string> questions_;
  std::string answerer_name_ = vision::kUsualAnswerer;
  std::optional<vision::Answerer> answerer_;
  std::optional<std::string> date_order_;
  std::optional<std::string> draw_;
  bool json_ = false;
  EngineFlags engine_;
};

}  // namespace

std::unique_ptr<Command> extract_command() { return std::make_unique<ExtractCommand>(); }

}  // namespace linnet::cli
