#include "ops/common/window.h"

#include <utility>

namespace linnet::ops {
namespace {

AutoPad auto_pad_of(const Attributes& attributes) {
  const std::string_view name = attributes.text("auto_pad", "NOTSET");
  if (name == "NOTSET" || name.empty()) return AutoPad::kNotSet;
  if (name == "VALID") return AutoPad::kValid;
  if (name == "SAME_UPPER") return AutoPad::kSameUpper;
  if (name == "SAME_LOWER") return AutoPad::kSameLower;
  fail(ErrorCode::kModel, "'auto_pad' must be NOTSET, VALID, SAME_UPPER or SAME_LOWER, not '{}'",
       name);
}

}  // namespace

std::vector<int64_t> steps_of(const Attributes& attributes, std::string_view name, size_t rank) {
  std::vector<int64_t> steps = integers_or(attributes, name, std::vector<int64_t>(rank, 1));
  check_count(steps.size(), rank, name);
  for (const int64_t step : steps) {
    if (step < 1 || step > kMaxStep) {
      fail(ErrorCode::kModel, "'{}' must be from 1 to {}, not {}", name, kMaxStep, step);
    }
  }
  return steps;
}

SourceWindow::SourceWindow(Builder& builder, const Attributes& attributes, Dims input_lengths,
                           const Dims& taps)
    : auto_pad(auto_pad_of(attributes)),
      strides(steps_of(attributes, "strides", taps.size())),
      dilations(steps_of(attributes, "dilations", taps.size())),
      lengths(std::move(input_lengths)) {
  const size_t axes = rank();
  for (size_t axis = 0; axis < axes; ++axis) {
    extents.push_back(extent_of(taps[axis], dilations[axis]));
  }
  const bool has_pads = auto_pad == AutoPad::kNotSet && attributes.has("pads");
  const Dims pads = has_pads ? attributes.dims("pads") : Dims(2 * axes);
  check_count(pads.size(), 2 * axes, "pads");
  for (const Dim& pad : pads) builder.require_at_least(pad, 0, "'pads' must not be negative");
  begin_pads = sizes_between(pads, 0, axes);
  end_pads = sizes_between(pads, axes, 2 * axes);
}

void SourceWindow::split_padding(size_t axis, const Dim& total) {
  const Dim half = floor_div(total, 2);
  begin_pads[axis] = auto_pad == AutoPad::kSameUpper ? half : total - half;
  end_pads[axis] = total - begin_pads[axis];
}

void SourceWindow::apply_same_padding(const Symbols& symbols) {
  if (auto_pad != AutoPad::kSameUpper && auto_pad != AutoPad::kSameLower) return;
  for (size_t axis = 0; axis < rank(); ++axis) {
    const Dim outputs = ceil_div(lengths[axis], strides[axis]);
    const Dim needed = (outputs - 1) * strides[axis] + extents[axis];
    split_padding(axis, symbols.max(needed - lengths[axis], 0));
  }
}

Attributes SourceWindow::canonical_attributes() const {
  return {{"strides", to_dims(strides)},
          {"dilations", to_dims(dilations)},
          {"pads", joined(begin_pads, end_pads)}};
}

}  // namespace linnet::ops
