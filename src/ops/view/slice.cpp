#include <limits>

#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

// Where a start or an end falls, if it is limited to [low, size + low]. `low` is 0 for a slice that
// goes forward, and -1 for one that goes backward.
Dim clamped_position(Builder& builder, const Dim& index, const Dim& size, int64_t low) {
  Dim high = size + low;
  if (const std::optional<int64_t> value = index.constant()) {
    if (*value >= kMaxElements) return high;
    if (*value < -kMaxElements) return low;
    // Exporters also write the limits of 32 bits for "to the end".
    constexpr int64_t kFar = std::numeric_limits<int32_t>::max();
    if (!size.is_constant() && (*value >= kFar || *value <= -kFar)) {
      builder.require_at_least(kFar - 1, size, "the axis is too long for a 32-bit slice");
      return *value > 0 ? high : Dim(low);
    }
  }
  const Symbols& symbols = builder.symbols();
  const Interval bounds = symbols.bounds(index);
  const Dim position = position_of(symbols, index, size);
  if (index == size) return high;
  if (bounds.high < 0) return symbols.max(position, low);
  return symbols.min(bounds.low >= 0 ? position : symbols.max(position, low), high);
}

// Any step beyond the size takes one element, so a huge one can be replaced before it overflows.
Dim step_length(const Symbols& symbols, const Dim& step, const Dim& size) {
  const Dim bounded = symbols.min(symbols.max(step, -kMaxElements), kMaxElements);
  const Dim length = symbols.max(bounded, -bounded);
  return symbols.proves_at_least(kMaxStep, length) ? length : symbols.min(length, size + 1);
}

struct Stretch {
  Dim first;
  Dim distance;  // to the end, in the direction of the step
};

Stretch stretch_of(Builder& builder, const Dim& size, const Dim& start, const Dim& end,
                   bool forward) {
  const Symbols& symbols = builder.symbols();
  const int64_t low = forward ? 0 : -1;
  Dim first = clamped_position(builder, start, size, low);
  // Going backward, a start before the axis still takes its first element, if it has one.
  if (!forward && start != -1) first = symbols.max(first, symbols.min(0, size - 1));
  const Dim last = clamped_position(builder, end, size, low);
  return {first, symbols.max(forward ? last - first : first - last, 0)};
}

void slice_axis(Builder& builder, SliceOf& slice, size_t axis, const Dim& size, const Dim& start,
                const Dim& end, const Dim& step) {
  const Symbols& symbols = builder.symbols();
  const Dim length = step_length(symbols, step, size);
  builder.require_at_least(length, 1, "a step is 0");
  // 1 or 0. If only the run can tell which, it selects one of the two stretches.
  const Dim forward = symbols.min(symbols.max(step, 0), 1);
  const Stretch ahead = forward == 0 ? Stretch() : stretch_of(builder, size, start, end, true);
  const Stretch back = forward == 1 ? Stretch() : stretch_of(builder, size, start, end, false);
  const Dim backward = 1 - forward;
  slice.take(axis, forward * ahead.first + backward * back.first,
             ceil_div(forward * ahead.distance + backward * back.distance, length),
             length * (forward - backward));
}

Values expand(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  const Dims& starts = source.attributes.dims("starts");
  const Dims& ends = source.attributes.dims("ends");
  const size_t count = starts.size();
  const auto axes =
      normalize_axes(integers_or(source.attributes, "axes", all_axes(count)), input->rank());
  const Dims steps =
      source.attributes.has("steps") ? source.attributes.dims("steps") : Dims(count, 1);
  check_count(ends.size(), count, "ends");
  check_count(axes.size(), count, "axes");
  check_count(steps.size(), count, "steps");

  SliceOf slice(input);
  for (size_t i = 0; i < count; ++i) {
    slice_axis(builder, slice, axes[i], input->shape[axes[i]], starts[i], ends[i], steps[i]);
  }
  return {slice.add_to(builder)};
}

}  // namespace

void define_slice(OpSet& ops) {
  ops.add({
      .name = "Slice",
      .inputs = {1, 5},
      .attributes = {{.name = "starts", .input = 1, .symbolic = true},
                     {.name = "ends", .input = 2, .symbolic = true},
                     {.name = "axes", .role = Role::kAxes, .input = 3},
                     {.name = "steps", .input = 4, .symbolic = true}},
      .profile = view_profile("Takes a range of positions along some axes."),
      .expand = expand,
  });
}

}  // namespace linnet::ops
