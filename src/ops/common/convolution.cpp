#include "ops/common/convolution.h"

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

size_t spatial_rank(const Value& input, const Value& weights) {
  check_rank_at_least(input, 3, "the input");
  if (weights.rank() != input.rank()) {
    fail(ErrorCode::kModel, "the input has rank {}, but the weights have rank {}", input.rank(),
         weights.rank());
  }
  return input.rank() - 2;
}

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

Dim extent_of(const Dim& taps, int64_t dilation) { return (taps - 1) * dilation + 1; }

// Checks the weights and the bias against the input's channels.
Dim output_channels(ShapeRule& rule, const Dim& input_channels, Direction direction) {
  const Dims& weights = rule.input(1).shape;
  const int64_t groups = rule.attributes().integer("group");
  if (groups < 1) fail(ErrorCode::kModel, "'group' must be positive, not {}", groups);
  rule.require_equal(weights[0], floor_div(weights[0], groups) * groups,
                     "the weights' first axis is not a multiple of 'group'");
  const bool forward = direction == Direction::kForward;
  rule.require_equal(input_channels, forward ? weights[1] * groups : weights[0],
                     "the input's channels do not match the weights");
  Dim channels = forward ? weights[0] : weights[1] * groups;
  if (rule.has_input(2)) {
    const Value& bias = rule.input(2);
    if (bias.rank() != 1) fail(ErrorCode::kModel, "the bias must have rank 1, not {}", bias.rank());
    rule.require_equal(bias.shape[0], channels, "the bias does not match the output's channels");
  }
  return channels;
}

}  // namespace

SourceConvolution::SourceConvolution(Builder& builder, const SourceNode& source)
    : auto_pad(auto_pad_of(source.attributes)) {
  const Attributes& attributes = source.attributes;
  const Value& input = *required_input(source, 0);
  const Value& weights = *required_input(source, 1);
  const size_t axes = spatial_rank(input, weights);
  strides = steps_of(attributes, "strides", axes);
  dilations = steps_of(attributes, "dilations", axes);
  lengths = sizes_between(input.shape, 2, input.rank());

  const Dims taps = sizes_between(weights.shape, 2, weights.rank());
  const Dims& stated = attributes.has("kernel_shape") ? attributes.dims("kernel_shape") : taps;
  check_count(stated.size(), axes, "kernel_shape");
  for (size_t axis = 0; axis < axes; ++axis) {
    builder.require_equal(stated[axis], taps[axis], "'kernel_shape' does not match the weights");
    extents.push_back(extent_of(taps[axis], dilations[axis]));
  }

  const bool has_pads = auto_pad == AutoPad::kNotSet && attributes.has("pads");
  const Dims pads = has_pads ? attributes.dims("pads") : Dims(2 * axes);
  check_count(pads.size(), 2 * axes, "pads");
  for (const Dim& pad : pads) builder.require_at_least(pad, 0, "'pads' must not be negative");
  begin_pads = sizes_between(pads, 0, axes);
  end_pads = sizes_between(pads, axes, 2 * axes);
}

void SourceConvolution::split_padding(size_t axis, const Dim& total) {
  const Dim half = floor_div(total, 2);
  begin_pads[axis] = auto_pad == AutoPad::kSameUpper ? half : total - half;
  end_pads[axis] = total - begin_pads[axis];
}

Value* SourceConvolution::add_to(Builder& builder, std::string_view op,
                                 const SourceNode& source) const {
  Values inputs = {source.inputs[0], source.inputs[1]};
  if (Value* bias = optional_input(source, 2)) inputs.push_back(bias);
  return builder.add(op, std::move(inputs),
                     {{"strides", to_dims(strides)},
                      {"dilations", to_dims(dilations)},
                      {"pads", joined(begin_pads, end_pads)},
                      {"group", source.attributes.integer("group", 1)},
                      {"channels_last", int64_t{0}}});
}

void infer_convolution(ShapeRule& rule, Direction direction) {
  const DType dtype = common_type(rule, Types::kFloats);
  const Attributes& attributes = rule.attributes();
  const size_t rank = spatial_rank(rule.input(0), rule.input(1));
  const std::vector<int64_t> strides = steps_of(attributes, "strides", rank);
  const std::vector<int64_t> dilations = steps_of(attributes, "dilations", rank);
  const Dims& pads = attributes.dims("pads");
  check_count(pads.size(), 2 * rank, "pads");
  check_constant_pads(pads);

  Dims shape = rule.input(0).shape;
  const bool channels_last = is_channels_last(attributes);
  Dim& channels = channels_last ? shape.back() : shape[1];
  channels = output_channels(rule, channels, direction);
  for (size_t axis = 0; axis < rank; ++axis) {
    const Dim& taps = rule.input(1).shape[2 + axis];
    rule.require_at_least(taps, 1, "the kernel is empty");
    const Dim extent = extent_of(taps, dilations[axis]);
    const Dim padding = pads[axis] + pads[rank + axis];
    Dim& length = shape[axis + (channels_last ? 1 : 2)];
    length = direction == Direction::kForward
                 ? floor_div(length + padding - extent, strides[axis]) + 1
                 : (length - 1) * strides[axis] + extent - padding;
    rule.require_at_least(length, 0, "the input is too short for the kernel and the pads");
  }
  rule.set_output(0, dtype, std::move(shape));
}

Access convolution_access(const Node& node, size_t input, size_t axis, Direction direction) {
  if (input != 0) return Access::whole();
  if (axis == 0) return Access::same(0);
  const Attributes& attributes = node.attributes;
  const bool channels_last = is_channels_last(attributes);
  if (axis == (channels_last ? node.output()->rank() - 1 : 1)) return Access::whole();
  const size_t spatial = axis - (channels_last ? 1 : 2);
  const int64_t dilation = attributes.integers("dilations")[spatial];
  const auto extent = extent_of(node.inputs[1]->shape[2 + spatial], dilation).constant();
  const auto padding = attributes.dims("pads")[spatial].constant();
  if (!extent || !padding) return Access::whole();
  return {
      .kind = direction == Direction::kForward ? Access::Kind::kWindow : Access::Kind::kUpsample,
      .axis = static_cast<int>(axis),
      .stride = attributes.integers("strides")[spatial],
      .extent = *extent,
      .padding = *padding,
  };
}

std::vector<AttributeDef> convolution_attributes() {
  return {{"auto_pad"},
          {"dilations"},
          {"group"},
          {"kernel_shape"},
          {.name = "pads", .symbolic = true},
          {"strides"},
          {.name = "channels_last", .internal = true}};
}

}  // namespace linnet::ops
