#include "tasks/vision/ultralytics.h"

#include <algorithm>
#include <charconv>

namespace linnet::vision {
namespace {

// Those in a text such as "[640, 480]".
std::vector<int> numbers_in(std::string_view text) {
  std::vector<int> numbers;
  for (size_t at = 0; (at = text.find_first_of("0123456789", at)) != std::string_view::npos;) {
    at = std::from_chars(text.begin() + at, text.end(), numbers.emplace_back()).ptr - text.begin();
  }
  return numbers;
}

}  // namespace

std::optional<UltralyticsNotes> UltralyticsNotes::of(const ModelBundle& model) {
  const auto noted = [&](const char* key) { return model.metadata(key).value_or(""); };
  const std::vector<int> sides = numbers_in(noted("imgsz"));  // the height first
  if (sides.size() != 2) return std::nullopt;
  UltralyticsNotes notes = {noted("task"), kYoloSteps};
  if (notes.task.empty()) return std::nullopt;
  if (notes.task == "classify") notes.steps = {.fit = image::Fit::kCrop, .crops_to_even = true};
  image::check_size(sides[1], sides[0]);
  notes.steps.size = {sides[1], sides[0]};
  notes.is_finished =
      noted("end2end") == "True" || noted("args").find("'nms': True") != std::string::npos;
  if (const std::vector<int> points = numbers_in(noted("kpt_shape")); points.size() == 2) {
    notes.point_channels = int64_t{points[0]} * points[1];
  }
  return notes;
}

// They are in Python's words: {0: 'person', 1: "pig's ear"}, or in older files a list.
std::vector<std::pair<size_t, std::string>> ultralytics_names(const ModelBundle& model) {
  const std::string noted = model.metadata("names").value_or("");
  std::vector<std::pair<size_t, std::string>> names;
  for (std::string_view text = noted;;) {
    const size_t open = text.find_first_of("'\"");
    if (open == std::string_view::npos) return names;
    std::string name;
    size_t at = open + 1;
    for (; at < text.size() && text[at] != text[open]; ++at) {
      if (text[at] == '\\' && at + 1 < text.size()) ++at;
      name += text[at];
    }
    const std::vector<int> key = numbers_in(text.substr(0, open));
    names.emplace_back(key.empty() ? names.size() : key.back(), std::move(name));
    text.remove_prefix(std::min(at + 1, text.size()));
  }
}

}  // namespace linnet::vision
