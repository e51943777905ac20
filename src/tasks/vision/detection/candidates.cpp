#include "tasks/vision/detection/candidates.h"

#include <algorithm>
#include <cmath>

#include "base/error.h"
#include "tasks/common/scores.h"
#include "tasks/vision/detection/anchors.h"

namespace linnet::vision {
namespace {

using image::Box;

constexpr std::array kYoloStrides = {8, 16, 32};

// An output's last two axes, with a row for each box.
struct Table {
  static Table of(const TensorView& output) {
    const size_t rank = output.shape.rank();
    if (rank < 2 || output.shape.elements(0, rank - 2) != 1) {
      fail(ErrorCode::kInvalidArgument, "it gives {}, which is no table of boxes or scores",
           output.describe());
    }
    return {output.as<const float>(), output.shape[rank - 2], output.shape.back(),
            output.shape.back(), 1};
  }

  Table transposed() const { return {values, columns, rows, column_stride, row_stride}; }
  float at(int64_t row, int64_t column) const {
    return values[row * row_stride + column * column_stride];
  }
  Box corners(int64_t row, int64_t first = 0) const {
    return {at(row, first), at(row, first + 1), at(row, first + 2), at(row, first + 3)};
  }
  Box centred(int64_t row) const {
    return centred_box(at(row, 0), at(row, 1), at(row, 2), at(row, 3));
  }

  const float* values = nullptr;
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
};

// Calls visit(index) for each value above the limit. Few are, so blocks are first tested whole,
// which the compiler does with vectors.
template <typename Visit>
void for_each_above(std::span<const float> values, float limit, const Visit& visit) {
  constexpr size_t kBlock = 64;
  for (size_t start = 0; start < values.size(); start += kBlock) {
    if (start + kBlock <= values.size()) {
      int32_t above = 0;
#pragma GCC unroll 4
      for (size_t index = 0; index < kBlock; ++index)
        above += values[start + index] > limit ? 1 : 0;
      if (above == 0) continue;
    }
    for (size_t index = start; index < std::min(start + kBlock, values.size()); ++index) {
      if (values[index] > limit) visit(static_cast<int64_t>(index));
    }
  }
}

int64_t yolo_cells(image::Size input) {
  int64_t cells = 0;
  for (const int stride : kYoloStrides)
    cells += int64_t{input.width / stride} * (input.height / stride);
  return cells;
}

// Some exports give shares of the input's size. No box of a real input is all within two pixels.
void scale_if_shares(Candidates& found, image::Size input) {
  const auto is_share = [](const Candidate& candidate) {
    return candidate.box.right < 2 && candidate.box.bottom < 2;
  };
  if (!std::ranges::all_of(found.all, is_share)) return;
  const Box whole = image::whole_box(input);
  for (Candidate& candidate : found.all) {
    const Box& box = candidate.box;
    candidate.box = {box.left * whole.right, box.top * whole.bottom, box.right * whole.right,
                     box.bottom * whole.bottom};
  }
}

bool is_whole(float value) { return value >= 0 && value < 0x1p24F && std::floor(value) == value; }

int64_t id_from(float value) {
  if (!is_whole(value)) fail(ErrorCode::kInvalidArgument, "it gives {} as a class", value);
  return static_cast<int64_t>(value);
}

// YOLO's table has either axis first.
Table yolo_table(const HeadOutputs& outputs, const HeadSettings& settings) {
  const Table table = Table::of(outputs.boxes);
  if (outputs.boxes.shape.rank() == 2 && table.rows == 1 && table.columns != 6) {
    fail(ErrorCode::kInvalidArgument, "it gives {}, and no boxes; try `linnet classify`",
         outputs.boxes.describe());
  }
  const auto suits_labels = [&](int64_t columns) {
    const int64_t others = columns - outputs.extra_channels - settings.labels.value_or(-100);
    return others == 4 || others == 5;
  };
  if (suits_labels(table.columns) != suits_labels(table.rows)) {
    return suits_labels(table.columns) ? table : table.transposed();
  }
  return table.columns > table.rows && table.rows >= 5 && table.columns != 6 ? table.transposed()
                                                                             : table;
}

// YOLOv7 and its kin, if they suppress overlaps themselves, give the rows of a whole batch: the
// picture's number, corners, a class and a score.
bool has_numbered_rows(const TensorView& output) {
  if (output.shape.rank() != 2 || output.shape[1] != 7) return false;
  const Table table = Table::of(output);
  for (int64_t row = 0; row < table.rows; ++row) {
    if (!is_whole(table.at(row, 0)) || !is_whole(table.at(row, 5))) return false;
  }
  return true;
}

Head recognize_yolo(const HeadOutputs& outputs, const HeadSettings& settings) {
  if (has_numbered_rows(outputs.boxes)) return Head::kYoloFinished;
  const Table table = yolo_table(outputs, settings);
  const int64_t columns = table.columns - outputs.extra_channels;
  if (columns < 6) return Head::kYolo;  // the others have no room
  const int64_t cells = yolo_cells(settings.input);
  if (table.column_stride != 1) return table.rows == 3 * cells ? Head::kYoloV5 : Head::kYolo;
  bool ends_in_ids = columns == 6 && table.rows != cells && table.rows != 3 * cells;
  for (int64_t row = 0; ends_in_ids && row < table.rows; ++row)
    ends_in_ids = is_whole(table.at(row, 5));
  if (ends_in_ids) return Head::kYoloFinished;
  if (columns - 4 == settings.labels) return Head::kYolo;
  if (table.rows != cells) return Head::kYoloV5;
  for (int64_t row = 0; row < table.rows; ++row) {
    if (table.at(row, 2) < 0) return Head::kYoloX;  // only a logarithm of a width can be
  }
  return columns - 5 == settings.labels ? Head::kYoloV5 : Head::kYolo;
}

Box yolox_box(const Table& table, int64_t row, image::Size input) {
  int64_t cell = row;
  for (const int stride : kYoloStrides) {
    const int64_t columns = input.width / stride;
    if (const int64_t cells = columns * (input.height / stride); cell >= cells) {
      cell -= cells;
      continue;
    }
    const int64_t cell_row = cell / columns;
    const auto pixels = [&](float in_cells) { return in_cells * static_cast<float>(stride); };
    return centred_box(pixels(table.at(row, 0) + static_cast<float>(cell % columns)),
                       pixels(table.at(row, 1) + static_cast<float>(cell_row)),
                       pixels(std::exp(table.at(row, 2))), pixels(std::exp(table.at(row, 3))));
  }
  fail(ErrorCode::kInvalidArgument, "it gives {} boxes, but YOLOX would give {}", table.rows,
       yolo_cells(input));
}

// Each box counts only for its best class, as in Ultralytics.
Candidates of_yolo(Head head, const HeadOutputs& outputs, const HeadSettings& settings,
                   float threshold) {
  const Table table = yolo_table(outputs, settings);
  const int64_t first = head == Head::kYolo ? 4 : 5;
  Candidates found = {.classes = table.columns - outputs.extra_channels - first};
  if (found.classes < 1) {
    fail(ErrorCode::kInvalidArgument, "it gives {}, which has no room for boxes and scores",
         outputs.boxes.describe());
  }
  std::vector<Candidate> best(table.rows, {.score = threshold});
  const bool is_by_rows = table.column_stride == 1;
  for_each_above(
      outputs.boxes.span<const float>().subspan(is_by_rows ? 0 : first * table.rows), threshold,
      [&](int64_t index) {
        const int64_t row = is_by_rows ? index / table.columns : index % table.rows;
        const int64_t id = is_by_rows ? index % table.columns - first : index / table.rows;
        if (id < 0 || id >= found.classes) return;
        const float score = table.at(row, first + id) * (first == 5 ? table.at(row, 4) : 1);
        if (score > best[row].score) best[row] = {.id = id, .score = score};
      });
  for (int64_t row = 0; row < table.rows; ++row) {
    if (best[row].score <= threshold) continue;
    if (best[row].score > 1.001F) {
      fail(ErrorCode::kInvalidArgument, "it gives the score {}, so its output is not YOLO's",
           best[row].score);
    }
    best[row].box =
        head == Head::kYoloX ? yolox_box(table, row, settings.input) : table.centred(row);
    found.all.push_back(best[row]);
  }
  return found;
}

Candidates of_finished_yolo(const HeadOutputs& outputs, float threshold) {
  const Table table = Table::of(outputs.boxes);
  if (table.columns < 6) {
    fail(ErrorCode::kInvalidArgument, "it gives {}, and not rows of a box, a score and a class",
         outputs.boxes.describe());
  }
  const bool is_numbered = has_numbered_rows(outputs.boxes);
  Candidates found;
  for (int64_t row = 0; row < table.rows; ++row) {
    const float score = table.at(row, is_numbered ? 6 : 4);
    if (!(score > threshold) || (is_numbered && table.at(row, 0) != 0)) continue;
    found.all.push_back(
        {table.corners(row, is_numbered ? 1 : 0), id_from(table.at(row, 5)), score});
  }
  return found;
}

Candidates of_finished(const HeadOutputs& outputs, float threshold) {
  const Table boxes = Table::of(outputs.boxes);
  if (boxes.columns != 4 || outputs.scores.elements() != boxes.rows ||
      (outputs.ids && outputs.ids->elements() != boxes.rows)) {
    fail(ErrorCode::kInvalidArgument, "it gives {} and {}, and not a score for each box",
         outputs.boxes.describe(), outputs.scores.describe());
  }
  Candidates found;
  for_each_above(outputs.scores.span<const float>(), threshold, [&](int64_t row) {
    const Box box = boxes.corners(row);
    found.all.push_back(
        {outputs.is_tensorflow ? Box{box.top, box.left, box.bottom, box.right} : box,
         outputs.ids ? id_from(outputs.ids->as<const float>()[row]) : 0,
         outputs.scores.as<const float>()[row]});
  });
  return found;
}

// The last class stands for no object.
Candidates of_detr(const Table& boxes, const Table& logits, float threshold) {
  Candidates found = {.classes = logits.columns - 1};
  std::vector<float> scores(logits.columns);
  for (int64_t row = 0; row < logits.rows && found.classes > 0; ++row) {
    std::copy_n(logits.values + row * logits.columns, logits.columns, scores.begin());
    softmax(scores);
    const auto best = std::max_element(scores.begin(), scores.end() - 1);
    if (*best > threshold) found.all.push_back({boxes.centred(row), best - scores.begin(), *best});
  }
  return found;
}

// A box may count for several classes.
Candidates of_each_class(Head head, const Table& boxes, TensorView scores,
                         const HeadSettings& settings, float threshold) {
  std::optional<Anchors> anchors;
  if (has_anchors(head)) anchors.emplace(head, settings.input, settings.anchor_scale);
  if (anchors && anchors->size() != boxes.rows) {
    fail(ErrorCode::kInvalidArgument, "it gives {} boxes, but {} has {} anchors at {} by {}",
         boxes.rows, kHeadNames[static_cast<size_t>(head)], anchors->size(), settings.input.width,
         settings.input.height);
  }
  Candidates found = {.classes = scores.shape.back()};
  bool has_logits = head == Head::kDetrSigmoid || !are_fractions(scores.span<const float>());
  Tensor shares;
  const bool has_background = anchors && head != Head::kEfficientDet && found.classes > 1;
  if (has_logits && has_background && (head == Head::kSsd300 || head == Head::kSsdLite)) {
    scores = shares = Tensor::copy_of(scores);
    for (int64_t row = 0; row < boxes.rows; ++row) {
      softmax(shares.span<float>().subspan(row * found.classes, found.classes));
    }
    has_logits = false;
  }
  const float limit = has_logits ? std::log(threshold / (1 - threshold)) : threshold;
  for_each_above(scores.span<const float>(), limit, [&](int64_t index) {
    const int64_t row = index / found.classes;
    if (has_background && index % found.classes == 0) return;
    const float value = scores.as<const float>()[index];
    const Box box = anchors                      ? anchors->decode(row, boxes.values + 4 * row)
                    : head == Head::kDetrSigmoid ? boxes.centred(row)
                                                 : boxes.corners(row);
    found.all.push_back({box, index % found.classes, has_logits ? sigmoid(value) : value});
  });
  return found;
}

Candidates of_two_tables(Head head, const HeadOutputs& outputs, const HeadSettings& settings,
                         float threshold) {
  TensorView flat = outputs.boxes;  // TensorFlow's have an axis for classes, of size 1
  if (flat.shape.rank() == 4 && flat.shape[2] == 1) flat.shape = {flat.shape[1], flat.shape[3]};
  const Table boxes = Table::of(flat);
  TensorView by_class = outputs.scores;  // a single class may have no axis
  if (by_class.elements() == boxes.rows) by_class.shape = {boxes.rows, 1};
  const Table scores = Table::of(by_class);
  if (boxes.columns != 4 || scores.rows != boxes.rows || scores.columns == 0) {
    fail(ErrorCode::kInvalidArgument, "it gives {} and {}, and not [boxes, 4] and [boxes, classes]",
         outputs.boxes.describe(), outputs.scores.describe());
  }
  return head == Head::kDetr ? of_detr(boxes, scores, threshold)
                             : of_each_class(head, boxes, by_class, settings, threshold);
}

}  // namespace

Head recognize_head(const HeadOutputs& outputs, const HeadSettings& settings) {
  if (outputs.scores.shape.rank() == 0) return recognize_yolo(outputs, settings);
  const int64_t boxes = outputs.boxes.elements() / 4;
  // DETR has 100 queries. Its descendants that score each class by itself have 300 or more.
  constexpr int64_t kManyQueries = 300;
  if (outputs.is_like_detr) return boxes < kManyQueries ? Head::kDetr : Head::kDetrSigmoid;
  const Head anchored = head_with_anchors(boxes, settings.input);
  if (anchored != Head::kAuto && !outputs.ids) return anchored;
  if (outputs.scores.shape.rank() < outputs.boxes.shape.rank()) return Head::kFinished;
  if (boxes == yolo_cells(settings.input)) return Head::kBoxes;
  fail(ErrorCode::kInvalidArgument,
       "its {} boxes suit no anchors that are known for {} by {}; give --head boxes if they are "
       "corners, or --head detr-sigmoid if they are centres and sizes",
       boxes, settings.input.width, settings.input.height);
}

Candidates find_candidates(Head head, const HeadOutputs& outputs, const HeadSettings& settings,
                           float threshold) {
  Candidates found = head == Head::kYoloFinished ? of_finished_yolo(outputs, threshold)
                     : head == Head::kFinished   ? of_finished(outputs, threshold)
                     : has_one_output(head)      ? of_yolo(head, outputs, settings, threshold)
                                            : of_two_tables(head, outputs, settings, threshold);
  if (!has_anchors(head)) scale_if_shares(found, settings.input);
  return found;
}

}  // namespace linnet::vision
