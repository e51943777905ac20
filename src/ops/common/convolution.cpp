#include "ops/common/convolution.h"

namespace linnet::ops {
namespace {

size_t spatial_rank(const Value& input, const Value& weights) {
  check_rank_at_least(input, 3, "the input");
  if (weights.rank() != input.rank()) {
    fail(ErrorCode::kModel, "the input has rank {}, but the weights have rank {}", input.rank(),
         weights.rank());
  }
  return input.rank() - 2;
}

SourceWindow window_of(Builder& builder, const SourceNode& source) {
  const Attributes& attributes = source.attributes;
  const Value& input = *required_input(source, 0);
  const Value& weights = *required_input(source, 1);
  const size_t axes = spatial_rank(input, weights);
  const Dims taps = sizes_between(weights.shape, 2, weights.rank());
  const Dims& stated = attributes.has("kernel_shape") ? attributes.dims("kernel_shape") : taps;
  check_count(stated.size(), axes, "kernel_shape");
  for (size_t axis = 0; axis < axes; ++axis) {
    builder.require_equal(stated[axis], taps[axis], "'kernel_shape' does not match the weights");
  }
  return {builder, attributes, sizes_between(input.shape, 2, input.rank()), taps};
}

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
    : SourceWindow(window_of(builder, source)) {}

Value* SourceConvolution::add_to(Builder& builder, std::string_view op,
                                 const SourceNode& source) const {
  Values inputs = {source.inputs[0], source.inputs[1]};
  if (Value* bias = optional_input(source, 2)) inputs.push_back(bias);
  Attributes attributes = canonical_attributes();
  attributes.set("group", source.attributes.integer("group", 1));
  attributes.set("channels_last", int64_t{0});
  return builder.add(op, std::move(inputs), std::move(attributes));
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
          {.name = "channels_last", .internal = true},
          // The factors are whole numbers whose sums must be exact, so no fast algorithm may run.
          {.name = "whole_numbers", .internal = true}};
}

}  // namespace linnet::ops
