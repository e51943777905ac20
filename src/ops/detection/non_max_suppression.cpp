// NonMaxSuppression. It computes in float32, the only type that it takes, so that an overlap at
// the threshold falls on the same side as in other engines.
#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>

#include "ops/common/elements.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

enum Input : uint8_t { kBoxes, kScores, kMostPerClass, kOverlapThreshold, kScoreThreshold };

struct Box {
  static Box read(const float* numbers, bool centred) {
    if (centred) {
      return {numbers[0] - numbers[2] / 2, numbers[0] + numbers[2] / 2, numbers[1] - numbers[3] / 2,
              numbers[1] + numbers[3] / 2};
    }
    return {std::min(numbers[1], numbers[3]), std::max(numbers[1], numbers[3]),
            std::min(numbers[0], numbers[2]), std::max(numbers[0], numbers[2])};
  }

  float area() const { return (right - left) * (bottom - top); }

  // Whether the intersection over the union is above `threshold`.
  bool overlaps(const Box& other, float threshold) const {
    const Box common = {std::max(left, other.left), std::min(right, other.right),
                        std::max(top, other.top), std::min(bottom, other.bottom)};
    // One comparison is far easier to predict than one for each axis.
    if (std::min(common.right - common.left, common.bottom - common.top) <= 0) return false;
    return common.area() / (area() + other.area() - common.area()) > threshold;
  }

  float left;
  float right;
  float top;
  float bottom;
};

struct Candidate {
  // The best is the greatest: a higher score, or else a lower index.
  bool operator<(const Candidate& other) const {
    return score < other.score || (score == other.score && index > other.index);
  }

  float score;
  int64_t index;
};

template <typename T>
std::optional<T> setting(const Call& call, Input index) {
  if (!call.has_input(index) || call.input(index).elements() == 0) return std::nullopt;
  return read_as<T>(call.input(index).dtype, call.input(index).data);
}

// Counts the boxes that stay. Unless `rows` is null, it gets a batch, class and box for each.
int64_t select_boxes(const Call& call, int64_t* rows) {
  const Shape& shape = call.input(kScores).shape;
  const int64_t most = std::min(setting<int64_t>(call, kMostPerClass).value_or(0), shape[2]);
  const float overlap = setting<float>(call, kOverlapThreshold).value_or(0);
  const std::optional<float> least = setting<float>(call, kScoreThreshold);
  if (overlap < 0 || overlap > 1 || std::isnan(overlap)) {
    fail(ErrorCode::kInvalidArgument, "'iou_threshold' must be from 0 to 1, not {}", overlap);
  }
  if (most <= 0 || least == kInfinity) return 0;
  const float lowest = least ? std::nextafter(*least, kInfinity) : -kInfinity;
  const int64_t length = shape[2];
  const bool centred = call.attributes.integer("center_point_box", 0) != 0;
  Candidate* const heap = call.scratch.take<Candidate>(shape[2]).data();
  Box* const kept = call.scratch.take<Box>(most).data();
  int64_t total = 0;
  for (int64_t list = 0; list < shape[0] * shape[1]; ++list) {
    const int64_t batch = list / shape[1];
    const float* scores = call.input(kScores).as<float>() + list * shape[2];
    const float* boxes = call.input(kBoxes).as<float>() + batch * shape[2] * 4;
    Candidate* end = heap;
    for (int64_t i = 0; i < length; ++i) {
      if (scores[i] >= lowest) *end++ = {scores[i], i};
    }
    std::make_heap(heap, end);
    for (int64_t count = 0; count < most && end != heap;) {
      std::pop_heap(heap, end--);
      const Box box = Box::read(boxes + 4 * end->index, centred);
      const auto hides = [&](const Box& better) { return better.overlaps(box, overlap); };
      if (std::any_of(kept, kept + count, hides)) continue;
      kept[count++] = box;
      if (rows != nullptr) {
        for (const int64_t entry : {batch, list % shape[1], end->index}) *rows++ = entry;
      }
      ++total;
    }
  }
  return total;
}

void infer(ShapeRule& rule) {
  const Value& boxes = rule.input(kBoxes);
  const Value& scores = rule.input(kScores);
  if (boxes.dtype != DType::kF32 || scores.dtype != DType::kF32) {
    fail(ErrorCode::kModel, "the boxes and the scores must be float32, not {} and {}",
         name_of(boxes.dtype), name_of(scores.dtype));
  }
  if (boxes.rank() != 3 || scores.rank() != 3) {
    fail(ErrorCode::kModel, "the boxes and the scores must have rank 3, not {} and {}",
         boxes.rank(), scores.rank());
  }
  const int64_t centred = rule.attributes().integer("center_point_box", 0);
  if (centred != 0 && centred != 1) {
    fail(ErrorCode::kModel, "'center_point_box' must be 0 or 1, not {}", centred);
  }
  rule.require_equal(boxes.shape[0], scores.shape[0], "the boxes and scores differ in batch size");
  rule.require_equal(boxes.shape[1], scores.shape[2], "there must be a score for each box");
  rule.require_equal(boxes.shape[2], 4, "a box must have four coordinates");
  for (const Input index : {kMostPerClass, kOverlapThreshold, kScoreThreshold}) {
    if (!rule.has_input(index)) continue;
    input_type(rule, index, index == kMostPerClass ? Types::kIndices : Types::kFloats);
    rule.require_at_least(1, product(rule.input(index).shape), "a limit must be a single number");
  }
  rule.set_output(0, DType::kI64, {rule.measured_size(), 3});
}

}  // namespace

void define_non_max_suppression(OpSet& ops) {
  ops.add({
      .name = "NonMaxSuppression",
      .inputs = {2, 5},
      .attributes = {{"center_point_box"}},
      .profile = {.computation_structures = {Structure::kScan},
                  .possible_primitives = {"heap", "sort", "overlap_mask"},
                  .pipeline = {"threshold", "order by score", "suppress"},
                  .summary = "Keeps the boxes that no better box of their class overlaps."},
      .infer = infer,
      .run = [](const Call& call) { select_boxes(call, call.output().as<int64_t>()); },
      .measure = [](const Call& call,
                    std::span<int64_t> sizes) { sizes[0] = select_boxes(call, nullptr); },
  });
}

}  // namespace linnet::ops
