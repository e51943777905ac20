#include "backends/nnapi/filter.h"

#include <algorithm>

#include "base/strided.h"

namespace linnet::nnapi {
namespace {

// Far beyond any real model, and small enough that no position overflows.
constexpr int64_t kMaxStep = 1 << 16;

[[noreturn]] void refuse(std::string_view reason) {
  fail(ErrorCode::kNotImplemented, "NNAPI has no convolution {}", reason);
}

// Where one of the node's taps goes.
struct Place {
  int64_t phase = 0;
  int64_t tap = 0;
};

Place place_of(const FilterAxis& axis, int64_t tap, bool is_transposed) {
  const int64_t reach = tap * axis.dilation;
  if (!is_transposed) return {0, reach / axis.spacing};
  return {reach % axis.stride, axis.taps - 1 - reach / axis.stride};
}

}  // namespace

Filter::Filter(const Node& node, int64_t level)
    : is_transposed_(core_of(node)->name == "ConvTranspose"),
      groups_(node.attributes.integer("group")) {
  const Attributes& attributes = node.attributes;
  const std::optional<Shape> weights = node.inputs[1]->static_shape();
  if (!weights || weights->elements() == 0) refuse("whose weights are empty or vary in size");
  if (weights->rank() > 4) refuse("over more than two axes");
  if (attributes.integer("channels_last", 0) == 0) refuse("whose channels must come first");
  group_inputs_ = is_transposed_ ? (*weights)[0] / groups_ : (*weights)[1];
  group_outputs_ = is_transposed_ ? (*weights)[1] : (*weights)[0] / groups_;
  const bool is_grouped = code() == OperationCode::kGroupedConv2d;
  if (is_grouped && level < kLevelWithDevices) refuse("with groups before level 29");

  const bool can_dilate = !is_transposed_ && !is_grouped && level >= kLevelWithDevices;
  const size_t rank = weights->rank() - 2;
  for (size_t index = 0; index < rank; ++index) {
    FilterAxis& axis = axes_[axes_.size() - rank + index];
    axis.size = (*weights)[2 + index];
    axis.stride = attributes.integers("strides")[index];
    axis.dilation = axis.size > 1 ? attributes.integers("dilations")[index] : 1;
    axis.padding = attributes.dims("pads")[index];
    if (std::max({axis.size, axis.stride, axis.dilation}) > kMaxStep) {
      refuse(fmt::format("with a size, a stride or a dilation above {}", kMaxStep));
    }
    axis.phases = is_transposed_ ? axis.stride : 1;
    axis.step = is_transposed_ ? 1 : axis.stride;
    axis.spacing = can_dilate ? axis.dilation : 1;
    axis.taps = (axis.size - 1) * axis.dilation / (axis.phases * axis.spacing) + 1;
  }
  check_size({groups_ * group_outputs_, phases(), axes_[1].taps, axes_[2].taps, group_inputs_});
}

bool Filter::is_dilated_by_zeros() const {
  return std::ranges::any_of(axes_,
                             [](const FilterAxis& axis) { return axis.spacing != axis.dilation; });
}

OperationCode Filter::code() const {
  if (groups_ == 1) return OperationCode::kConv2d;
  return group_inputs_ == 1 ? OperationCode::kDepthwiseConv2d : OperationCode::kGroupedConv2d;
}

Form Filter::form(FuseCode activation, bool is_relaxed) const {
  const auto both = [this](int64_t FilterAxis::* field) {
    return std::array{static_cast<int32_t>(axes_[1].*field), static_cast<int32_t>(axes_[2].*field)};
  };
  return {.code = code(),
          .activation = activation,
          .is_relaxed = is_relaxed,
          .strides = both(&FilterAxis::step),
          .dilations = both(&FilterAxis::spacing),
          .groups = static_cast<int32_t>(groups_)};
}

Operands Filter::shapes_for(const std::array<int64_t, 3>& positions) const {
  const int64_t channels = groups_ * phases() * group_outputs_;
  const Shape weights = code() == OperationCode::kDepthwiseConv2d
                            ? Shape{1, axes_[1].taps, axes_[2].taps, channels}
                            : Shape{channels, axes_[1].taps, axes_[2].taps, group_inputs_};
  return {{DType::kF32,
           {positions[0], axes_[1].inputs_for(positions[1]), axes_[2].inputs_for(positions[2]),
            groups_ * group_inputs_}},
          {DType::kF32, weights},
          {DType::kF32, {channels}},
          {DType::kF32, {positions[0], positions[1], positions[2], channels}}};
}

void Filter::pack(const float* weights, const float* bias, const Operands& target) const {
  std::ranges::fill(target.weights.span<float>(), 0.0F);
  for (int64_t y = 0; y < axes_[1].size; ++y) {
    for (int64_t x = 0; x < axes_[2].size; ++x) pack_tap(weights, y, x, target.weights);
  }
  if (bias == nullptr) {
    std::ranges::fill(target.bias.span<float>(), 0.0F);
    return;
  }
  const Shape shape = {groups_, phases(), group_outputs_};
  copy_strided(sizeof(float), shape, bias, {group_outputs_, 0, 1}, target.bias.data,
               shape.strides());
}

// Copies one tap's [group][output][input].
void Filter::pack_tap(const float* weights, int64_t y, int64_t x, const TensorView& target) const {
  const int64_t size = axes_[1].size * axes_[2].size;
  const int64_t group = group_outputs_ * group_inputs_ * size;
  const Shape from = is_transposed_ ? Shape{group, size, group_outputs_ * size}
                                    : Shape{group, group_inputs_ * size, size};

  const Place row = place_of(axes_[1], y, is_transposed_);
  const Place column = place_of(axes_[2], x, is_transposed_);
  const Shape to = target.shape.strides();
  const int64_t channel = code() == OperationCode::kDepthwiseConv2d ? 1 : to[0];
  const int64_t phase = row.phase * axes_[2].phases + column.phase;
  const int64_t first = phase * group_outputs_ * channel + row.tap * to[1] + column.tap * to[2];
  copy_strided(sizeof(float), {groups_, group_outputs_, group_inputs_},
               weights + y * axes_[2].size + x, from, target.as<float>() + first,
               {phases() * group_outputs_ * channel, channel, 1});
}

}  // namespace linnet::nnapi
