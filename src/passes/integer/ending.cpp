#include "passes/integer/ending.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "passes/integer/tables.h"
#include "passes/rewriting.h"

namespace linnet::passes {
namespace {

float entry(const std::vector<float>& list, size_t channel) {
  return list[list.size() == 1 ? 0 : channel];
}

// A model's int32 bias reaches the graph multiplied by the scale.
std::optional<int32_t> whole_quotient(float amount, float scale, int64_t room) {
  const double quotient = double{amount} / scale;
  const double whole = std::nearbyint(quotient);
  if (!(std::abs(whole) <= static_cast<double>(room))) return std::nullopt;
  if (std::abs(quotient - whole) > std::abs(whole) * 0x1p-21) return std::nullopt;
  return static_cast<int32_t>(whole);
}

// Nothing if the axis is split, or joined with another.
std::optional<size_t> axis_after_reshape(const Dims& from, size_t axis, const Dims& to) {
  const Dim stride = product(std::span(from).subspan(axis + 1));
  for (size_t candidate = 0; candidate < to.size(); ++candidate) {
    if (to[candidate] == from[axis] && product(std::span(to).subspan(candidate + 1)) == stride) {
      return candidate;
    }
  }
  return std::nullopt;
}

}  // namespace

Node* only_reader(const Value& value) {
  return value.users.size() == 1 && !value.is_output ? value.users[0] : nullptr;
}

CodeRounding rounding_of(const Node& quantize, const CodeRounding& limits) {
  const double stated = quantize.has_input(2) ? quantize.inputs[2]->scalar().value_or(0) : 0;
  const auto zero = static_cast<float>(stated + (quantize.output()->dtype == DType::kI8 ? 128 : 0));
  return {std::clamp(limits.low, -zero, 255 - zero), std::clamp(limits.high, -zero, 255 - zero),
          static_cast<int32_t>(zero)};
}

CodeRounding unlimited() {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  return {-kInfinity, kInfinity, 0};
}

Ending::Ending(Node& core, std::vector<float> initial_scales, std::optional<size_t> channel_axis,
               int64_t room)
    : bias(initial_scales.size()),
      scales(std::move(initial_scales)),
      offsets(scales.size()),
      nodes_{&core},
      channel_axis_(channel_axis),
      room_(room) {}

void Ending::shift(const std::vector<float>& amounts) {
  for (size_t channel = 0; channel < scales.size(); ++channel) {
    const float amount = entry(amounts, channel);
    const bool is_free = room_ > 0 && bias[channel] == 0;
    const auto whole = is_free ? whole_quotient(amount, scales[channel], room_) : std::nullopt;
    if (whole) {
      bias[channel] = *whole;
    } else {
      offsets[channel] += amount;
    }
  }
  if (!keeps_order_) return;
  rounding.low += amounts[0];
  rounding.high += amounts[0];
}

void Ending::extend() {
  while (!gives_codes_) {
    Node* next = only_reader(*last().output());
    if (next == nullptr || !next->allows(Preservation::kRepresentation) || !take(*next)) break;
    nodes_.push_back(next);
  }
  // Nothing is gained by moving the result last of all.
  while (!movements_.empty() && movements_.back() == nodes_.back()) {
    movements_.pop_back();
    nodes_.pop_back();
  }
}

void Ending::replace(Patch& patch, Value* result) const {
  for (const Node* node : nodes_) patch.needs(*node, Preservation::kRepresentation);
  for (const Node* movement : movements_) {
    result = patch.add(movement->op->name, {result}, movement->attributes);
  }
  Value* old = last().output();
  patch.replace(old, as_model_codes(patch, result, old->dtype));
}

bool Ending::take(const Node& node) {
  const Value* value = last().output();
  if (node.is("Cast")) return node.output()->dtype == DType::kF32;
  if (value->dtype != DType::kF32) return false;
  if (is_plain_quantize(node)) {
    const auto scale = static_cast<float>(node.inputs[1]->scalar().value_or(0));
    if (node.inputs[0] != value || !rescale({scale}, true)) return false;
    rounding = rounding_of(node, rounding);
    gives_codes_ = true;
    return true;
  }
  if (node.is("Relu")) return take_limit(true, 0);
  if (node.inputs.size() == 1) return take_movement(node);
  if (node.inputs.size() != 2 || node.output()->shape != value->shape) return false;
  const Value* operand = node.inputs[node.inputs[0] == value ? 1 : 0];
  return operand != nullptr && operand->constant && operand->dtype == DType::kF32 &&
         take_arithmetic(node, *operand);
}

bool Ending::take_movement(const Node& node) {
  const Dims& from = node.inputs[0]->shape;
  const Dims& to = node.output()->shape;
  if (!node.measured.empty()) return false;
  if (node.is("Transpose")) {
    if (channel_axis_) channel_axis_ = inverse(node.attributes.integers("perm"))[*channel_axis_];
  } else if (node.is("Reshape")) {
    if (channel_axis_) channel_axis_ = axis_after_reshape(from, *channel_axis_, to);
  } else if (node.is("MaxPool") && has_no_empty_window(node)) {
    keeps_order_ = true;
  } else {
    return false;
  }
  movements_.push_back(&node);
  return true;
}

bool Ending::take_arithmetic(const Node& node, const Value& operand) {
  std::optional<std::vector<float>> numbers = by_channel(operand);
  if (!numbers || (keeps_order_ && numbers->size() > 1)) return false;
  const bool comes_second = node.inputs[1] == &operand;
  if (node.is("Max") || node.is("Min")) {
    return numbers->size() == 1 && take_limit(node.is("Max"), numbers->front());
  }
  if (node.is("Mul") || (node.is("Div") && comes_second)) return rescale(*numbers, node.is("Div"));
  if (node.is("Sub") && comes_second) {
    for (float& number : *numbers) number = -number;
  } else if (!node.is("Add")) {
    return false;
  }
  shift(*numbers);
  return true;
}

bool Ending::take_limit(bool is_lower, float limit) {
  for (float* bound : {&rounding.low, &rounding.high}) {
    *bound = is_lower ? std::max(*bound, limit) : std::min(*bound, limit);
  }
  keeps_order_ = true;
  return true;
}

bool Ending::rescale(const std::vector<float>& factors, bool divides) {
  if (keeps_order_ && !(factors[0] > 0)) return false;
  const auto apply = [&](float x, size_t channel) {
    return divides ? x / entry(factors, channel) : x * entry(factors, channel);
  };
  for (size_t channel = 0; channel < scales.size(); ++channel) {
    if (!std::isfinite(apply(scales[channel], channel) + apply(offsets[channel], channel))) {
      return false;
    }
  }
  for (size_t channel = 0; channel < scales.size(); ++channel) {
    scales[channel] = apply(scales[channel], channel);
    offsets[channel] = apply(offsets[channel], channel);
  }
  if (keeps_order_) rounding = {apply(rounding.low, 0), apply(rounding.high, 0)};
  return true;
}

std::optional<std::vector<float>> Ending::by_channel(const Value& operand) const {
  const size_t missing = last().output()->rank() - operand.rank();
  for (size_t axis = 0; axis < operand.rank(); ++axis) {
    if (operand.shape[axis] != 1 && channel_axis_ != axis + missing) return std::nullopt;
  }
  const Tensor elements = operand.constant->load();
  const std::span<const float> numbers = elements.span<const float>();
  if (!std::ranges::all_of(numbers, [](float x) { return std::isfinite(x); })) return std::nullopt;
  return {{numbers.begin(), numbers.end()}};
}

bool only_moves(const Node& node) {
  if (node.outputs.size() != 1 || !node.measured.empty()) return false;
  if (node.is("Resize")) {
    return node.attributes.text("mode", "nearest") == "nearest" && !node.has_input(2);
  }
  if (node.is("MaxPool")) return has_no_empty_window(node);
  return node.has(Structure::kReshape) || (node.has(Structure::kView) && !node.is("Expand")) ||
         node.is("Pad") || node.is("Gather");
}

bool has_no_empty_window(const Node& pool) {
  const std::vector<int64_t> taps = pool.attributes.integers("kernel_shape");
  const std::vector<int64_t> dilations = pool.attributes.integers("dilations");
  const Dims& pads = pool.attributes.dims("pads");
  for (size_t i = 0; i < pads.size(); ++i) {
    const size_t axis = i % taps.size();
    // Pads that vary come from `auto_pad`, which never makes them so large.
    const int64_t pad = pads[i].constant().value_or(0);
    if (pad >= taps[axis] || (dilations[axis] > 1 && pads[i] != 0)) return false;
  }
  return true;
}

}  // namespace linnet::passes
