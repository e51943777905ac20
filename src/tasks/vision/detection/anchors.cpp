#include "tasks/vision/detection/anchors.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace linnet::vision {
namespace {

constexpr int kSsdLevels = 6;

// From 0.2 to 0.95 of the input over the levels, and then all of it.
double ssd_scale(int level) {
  return level == kSsdLevels ? 1 : 0.2 + 0.75 * level / (kSsdLevels - 1);
}

}  // namespace

Anchors::Anchors(Head head, image::Size input, std::optional<double> scale) : head_(head) {
  constexpr int kFullSide = 512;  // from here up, EfficientDet is usually not a Lite one
  const double root_two = std::sqrt(2);
  if (head == Head::kEfficientDet) {
    add_pyramid(input, scale.value_or(std::max(input.width, input.height) < kFullSide ? 3 : 4), 3,
                {{1, 1}, {1.4, 0.7}, {0.7, 1.4}});
  } else if (head == Head::kSsdFpn) {
    add_pyramid(input, scale.value_or(4), 2,
                {{1, 1}, {root_two, 1 / root_two}, {1 / root_two, root_two}});
  } else if (head == Head::kSsd) {
    add_tensorflow_ssd(input);
  } else {
    add_torchvision_ssd(input, head == Head::kSsdLite);
  }
  for (const Level& level : levels_) size_ += level.cells.area() * std::ssize(level.extents);
}

// The cells share the input evenly, though the stride may not divide it.
Anchors::Level Anchors::grid(image::Size input, int stride) {
  const image::Size cells = {(input.width + stride - 1) / stride,
                             (input.height + stride - 1) / stride};
  return {cells,
          {static_cast<double>(input.width) / cells.width,
           static_cast<double>(input.height) / cells.height}};
}

void Anchors::add_pyramid(image::Size input, double scale, int octave_steps,
                          const std::vector<Extent>& proportions) {
  for (const int stride : {8, 16, 32, 64, 128}) {
    Level level = grid(input, stride);
    const auto add = [&](int step, const Extent& shape) {
      const double cells = scale * std::exp2(static_cast<double>(step) / octave_steps);
      level.extents.push_back(
          {cells * level.step.width * shape.width, cells * level.step.height * shape.height});
    };
    const int shapes = static_cast<int>(proportions.size());
    for (int index = 0; index < octave_steps * shapes; ++index) {
      head_ == Head::kEfficientDet ? add(index / shapes, proportions[index % shapes])
                                   : add(index % octave_steps, proportions[index / octave_steps]);
    }
    levels_.push_back(level);
  }
}

void Anchors::add_tensorflow_ssd(image::Size input) {
  const double side = std::min(input.width, input.height);
  for (int index = 0; index < kSsdLevels; ++index) {
    Level level = grid(input, 16 << index);
    const auto add = [&](double scale, double ratio) {
      level.extents.push_back({side * scale * std::sqrt(ratio), side * scale / std::sqrt(ratio)});
    };
    add(index == 0 ? 0.1 : ssd_scale(index), 1);
    for (const double ratio : {2.0, 0.5}) add(ssd_scale(index), ratio);
    if (index > 0) {
      for (const double ratio : {3.0, 1.0 / 3}) add(ssd_scale(index), ratio);
      add(std::sqrt(ssd_scale(index) * ssd_scale(index + 1)), 1);
    }
    levels_.push_back(level);
  }
}

void Anchors::add_torchvision_ssd(image::Size input, bool is_lite) {
  // Those of the VGG network, which is made for 300 by 300.
  constexpr std::array kScales = {0.07, 0.15, 0.33, 0.51, 0.69, 0.87, 1.05};
  constexpr std::array kCells = {38, 19, 10, 5, 3, 1};
  constexpr std::array kSteps = {8.0, 16.0, 32.0, 64.0, 100.0, 300.0};
  const auto scale_of = [&](int index) { return is_lite ? ssd_scale(index) : kScales[index]; };
  for (int index = 0; index < kSsdLevels; ++index) {
    Level level = is_lite ? grid(input, 16 << index)
                          : Level{{kCells[index], kCells[index]}, {kSteps[index], kSteps[index]}};
    const auto add = [&](double scale, double ratio) {
      level.extents.push_back({input.width * std::min(scale * std::sqrt(ratio), 1.0),
                               input.height * std::min(scale / std::sqrt(ratio), 1.0)});
    };
    add(scale_of(index), 1);
    add(std::sqrt(scale_of(index) * scale_of(index + 1)), 1);
    for (const double ratio : {2.0, 0.5}) add(scale_of(index), ratio);
    if (is_lite || (index >= 1 && index <= 3)) {
      for (const double ratio : {3.0, 1.0 / 3}) add(scale_of(index), ratio);
    }
    levels_.push_back(level);
  }
}

Anchor Anchors::operator[](int64_t index) const {
  for (const Level& level : levels_) {
    const int64_t cell = index / std::ssize(level.extents);
    if (cell >= level.cells.area()) {
      index -= level.cells.area() * std::ssize(level.extents);
      continue;
    }
    const Extent& extent = level.extents[index % std::ssize(level.extents)];
    const auto centre = [](int64_t position, double step) {
      return static_cast<float>((static_cast<double>(position) + 0.5) * step);
    };
    return {centre(cell % level.cells.width, level.step.width),
            centre(cell / level.cells.width, level.step.height), static_cast<float>(extent.width),
            static_cast<float>(extent.height)};
  }
  return {};
}

image::Box Anchors::decode(int64_t index, const float* offsets) const {
  const Anchor anchor = (*this)[index];
  const int x =
      head_ == Head::kSsd300 || head_ == Head::kSsdLite ? 0 : 1;  // TensorFlow puts y first
  const int y = 1 - x;
  const float shift = head_ == Head::kEfficientDet ? 1 : 0.1F;
  const float growth = head_ == Head::kEfficientDet ? 1 : 0.2F;
  return centred_box(anchor.x + offsets[x] * shift * anchor.width,
                     anchor.y + offsets[y] * shift * anchor.height,
                     std::exp(offsets[2 + x] * growth) * anchor.width,
                     std::exp(offsets[2 + y] * growth) * anchor.height);
}

Head head_with_anchors(int64_t count, image::Size input) {
  for (const Head head :
       {Head::kEfficientDet, Head::kSsd, Head::kSsdFpn, Head::kSsd300, Head::kSsdLite}) {
    if (Anchors(head, input).size() == count) return head;
  }
  return Head::kAuto;
}

}  // namespace linnet::vision
