// Finds and reads the text in a picture, with PP-OCR's models. See docs/extract.md.
#pragma once

#include <memory>

#include "runtime/scheduler.h"
#include "tasks/vision/line_reader.h"
#include "tasks/vision/ocr/ocr_files.h"
#include "tasks/vision/ocr/page.h"
#include "tasks/vision/ocr/regions.h"

namespace linnet::vision {

// Threads may share one, each with a PageReader of its own.
struct OcrModels {
  // `files` is complete.
  static std::shared_ptr<const OcrModels> load(const OcrFiles& files, ModelOptions options);

  ImageNetwork detector;
  LineReader recognizer;
};

// For one thread at a time.
class PageReader {
 public:
  explicit PageReader(std::shared_ptr<const OcrModels> models);

  Job& job() { return job_; }  // for its urgency
  void set_trace(Trace* trace);

  Page read(const image::Picture& picture);

 private:
  // `zoom` scales what the detector sees.
  Page read_at(const image::Image& pixels, const std::string& name, double zoom);
  Regions find_text(const image::Picture& picture, double zoom);
  bool is_upside_down(const image::Image& picture, const std::vector<Strip>& strips,
                      std::vector<Cell>& cells);
  Cell read_either_way(const image::Image& picture, const Strip& strip, float page_angle);

  std::shared_ptr<const OcrModels> models_;
  Job job_;
  Runner detector_;
  Runner recognizer_;
};

}  // namespace linnet::vision
