#include "backends/cpu/integer_filter.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <numeric>
#include <vector>

#include "ops/common/integer_layers.h"

namespace linnet::cpu {

using integer::kStepBytes;
using integer::Operands;

// As [column][channel][tap]. They are loaded when first read, which only a Packer's fill may do.
class IntegerFilter::Weights {
 public:
  explicit Weights(const Node& node)
      : constant_(node.inputs[ops::kWeightsInput]->constant.value()) {}

  int64_t channels() const { return constant_.shape()[1]; }

  // Valid until the next call.
  std::span<const int16_t> column(int64_t index) const {
    if (row_.empty()) {
      elements_ = constant_.load();
      row_.resize(elements_.elements() / elements_.shape[0]);
    }
    const int64_t size = std::ssize(row_);
    if (elements_.dtype == DType::kI16) {
      return {elements_.as<int16_t>() + index * size, row_.size()};
    }
    std::copy_n(elements_.as<int8_t>() + index * size, size, row_.begin());
    return row_;
  }

  void release_pages() const { constant_.release_pages(); }

  int64_t largest_magnitude_of_a_column() const {
    int64_t largest = 0;
    for (int64_t index = 0; index < constant_.shape()[0]; ++index) {
      int64_t magnitude = 0;
      for (const int16_t weight : column(index)) magnitude += std::abs(weight);
      largest = std::max(largest, magnitude);
    }
    return largest;
  }

 private:
  Constant constant_;
  mutable Tensor elements_;
  mutable std::vector<int16_t> row_;
};

namespace {

constexpr int64_t kMaxCopies = 4;

kernels::Window window_without_padding(const Node& node) {
  const Dims& weights = node.inputs[ops::kWeightsInput]->shape;
  const auto along = [&](size_t axis) -> kernels::WindowAxis {
    if (2 + axis >= weights.size()) return {};
    return {weights[2 + axis].evaluate({}), node.attributes.dims("strides")[axis].evaluate({}),
            node.attributes.dims("dilations")[axis].evaluate({})};
  };
  return {along(0), along(1)};
}

bool is_plain_three(const kernels::WindowAxis& axis) {
  return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
}

// `position` counts the numbers in a column, whose steps are `stride` bytes apart.
void put(uint8_t* column, int64_t stride, int64_t position, Operands operands, int16_t weight) {
  if (operands == Operands::kBytes) {
    column[(position >> 2) * stride + (position & 3)] = static_cast<uint8_t>(weight);
  } else {
    std::memcpy(column + (position >> 1) * stride + 2 * (position & 1), &weight, sizeof weight);
  }
}

bool has_small_pairs(const int8_t* weights, int64_t count) {
  for (int64_t i = 0; i < count; i += 2) {
    if (std::abs(weights[i] + weights[i + 1]) > integer::kMaxPairSum) return false;
  }
  return true;
}

// Rough cycles for one image, by tiles of `points`, or directly if that is 0.
double cycles_for(const Node& node, int64_t points, int64_t step_length, int64_t lanes) {
  constexpr double kStepsPerCycle = 2;
  constexpr double kWeightBytesPerCycle = 8;  // they come from beyond the core's own caches
  constexpr double kCyclesPerInputVector = 1.5;
  constexpr double kCyclesPerOutputVector = 4;
  const Dims& weights = node.inputs[ops::kWeightsInput]->shape;
  const auto columns = static_cast<double>(round_up(weights[0].evaluate({}), lanes));
  const int64_t channels = weights[1].evaluate({});
  // In most networks, images shrink as their channels grow.
  const int64_t usual_side = std::clamp<int64_t>(3584 / channels, 7, 56);
  const int64_t side = points == 0 ? 1 : points - 2;
  double tiles = 1;
  for (const size_t axis : {1, 2}) {
    tiles *= static_cast<double>(
        ceil_div(node.output()->shape[axis].constant().value_or(usual_side), side));
  }
  const auto products = static_cast<double>(points == 0 ? 9 : points * points);
  const double lane_steps =
      products * columns * static_cast<double>(ceil_div(channels, step_length));
  const double transforms = products * (kCyclesPerInputVector * static_cast<double>(channels) +
                                        kCyclesPerOutputVector * columns);
  return tiles * (lane_steps / kStepsPerCycle + (points == 0 ? 0 : transforms)) /
             static_cast<double>(lanes) +
         lane_steps * kStepBytes / kWeightBytesPerCycle;
}

}  // namespace

IntegerFilter::IntegerFilter(const Node& node, const integer::Routines& routines, Packer& packer)
    : window(window_without_padding(node)), lanes_(routines.lanes), panel_width_(routines.panel) {
  const Value& stored = *node.inputs[ops::kWeightsInput];
  const int64_t stated_groups = node.attributes.integer("group", 1);
  columns = stored.shape[0].evaluate({});
  channels = stored.shape[1].evaluate({}) * stated_groups;
  depth = channels / stated_groups * window.taps();
  const bool fits_bytes = stored.dtype == DType::kI8 && routines.bytes.multiply != nullptr;
  if (fits_bytes && !routines.bytes.adds_pairs) operands = Operands::kBytes;
  const Weights weights(node);
  choose_method(node, weights, packer);

  if (method == Method::kDepthwise) {
    panel_width_ = 4 * lanes_;
    run_count = window.taps();
    const int64_t filling = panel_width_ / std::gcd(panel_width_, columns);
    if (window.x.stride == 1 && filling <= kMaxCopies && columns < kMaxCopies * panel_width_)
      copies = filling;
  } else {
    groups_ = stated_groups;
    for (int64_t joined = 2; joined * columns <= lanes_ * stated_groups; ++joined) {
      if (stated_groups % joined == 0) groups_ = stated_groups / joined;
    }
    joins_taps_ = method == Method::kDirect && groups_ == 1 && window.x.dilation == 1;
    run_count = points > 0 ? points * points : (joins_taps_ ? window.y.taps : window.taps());
    run_length = channels / groups_ * (joins_taps_ ? window.x.taps : 1);
  }
  panels_in_group_ = ceil_div(group_columns(), panel_width_);

  const Operands usual = operands;
  const uint8_t* block = nullptr;
  if (fits_bytes && routines.bytes.adds_pairs && method == Method::kDirect) {
    block = pack_weights(weights, Operands::kBytes, true, packer);
  }
  if (block == nullptr) block = pack_weights(weights, usual, false, packer);
  const integer::Products& products = routines.products(operands);
  const int shift = method == Method::kDepthwise ? products.depthwise_shift : products.shift;
  list_panels(block, pack_finish(node, weights, shift, packer));
  weights.release_pages();
}

void IntegerFilter::choose_method(const Node& node, const Weights& weights, Packer& packer) {
  const int64_t groups = node.attributes.integer("group", 1);
  if (groups > 1 && groups == channels && groups == columns) method = Method::kDepthwise;
  if (groups > 1 || !is_plain_three(window.y) || !is_plain_three(window.x) ||
      node.inputs[ops::kWeightsInput]->dtype != DType::kI8) {
    return;
  }
  double least = cycles_for(node, 0, step_length(), lanes_);
  for (const int64_t candidate : {4, 6}) {
    const double cycles = cycles_for(node, candidate, 2, lanes_);
    if (cycles >= least) continue;
    // Staged codes are within 128 of zero.
    const bool is_exact = *packer.pack<bool>(1, [&](bool* answer) {
      *answer = 128 * weights.largest_magnitude_of_a_column() < integer::winograd_limit(candidate);
    });
    if (!is_exact) continue;
    least = cycles;
    points = candidate;
  }
  if (points == 0) return;
  method = Method::kWinograd;
  operands = Operands::kWords;
}

const uint8_t* IntegerFilter::pack_weights(const Weights& weights, Operands kind, bool adds_pairs,
                                           Packer& packer) {
  operands = kind;
  steps = ceil_div(method == Method::kDepthwise ? run_count : run_length, step_length());
  return packer.try_pack<uint8_t>(weight_bytes(), [&](uint8_t* packed) {
    std::fill_n(packed, weight_bytes(), 0);
    if (method == Method::kDirect) pack_direct(weights, packed);
    if (method == Method::kDepthwise) pack_depthwise(weights, packed);
    if (points == 4) pack_winograd(weights, integer::kWinogradFilter4, packed);
    if (points == 6) pack_winograd(weights, integer::kWinogradFilter6, packed);
    return !adds_pairs || has_small_pairs(reinterpret_cast<const int8_t*>(packed), weight_bytes());
  });
}

int64_t IntegerFilter::column_bytes() const {
  return (method == Method::kDepthwise ? 1 : run_count) * steps * kStepBytes;
}

int64_t IntegerFilter::group_bytes() const {
  const int64_t unit = method == Method::kDepthwise ? panel_width_ : lanes_;
  return round_up(group_columns(), unit) * column_bytes();
}

// In the lists of the Finish.
int64_t IntegerFilter::place_of(int64_t column) const {
  const int64_t in_group = column % group_columns();
  const int64_t in_panel = in_group % panel_width_;
  const int64_t index = column / group_columns() * panels_in_group_ + in_group / panel_width_;
  return index * panel_width_ +
         (method == Method::kDepthwise ? integer::depthwise_place(in_panel, lanes_) : in_panel);
}

void IntegerFilter::list_panels(const uint8_t* weights, const integer::Finish& finish) {
  const int64_t width = group_columns();
  for (int64_t group = 0; group < groups_; ++group) {
    for (int64_t first = 0; first < width; first += panel_width_) {
      const int64_t place = std::ssize(panels) * panel_width_;
      panels.push_back(
          {{group * width + first, group * width + std::min(first + panel_width_, width)},
           method == Method::kDepthwise ? first : group * (channels / groups_),
           weights + group * group_bytes() + first * column_bytes(),
           {finish.starts + place, finish.scales + place, finish.offsets + place, finish.result,
            finish.rounding}});
    }
  }
}

std::span<const int64_t> IntegerFilter::runs(int64_t row_bytes, int64_t pixel_bytes,
                                             Arena& scratch) const {
  const std::span<int64_t> offsets = scratch.make<int64_t>(round_up(run_count, 4));
  const int64_t across = joins_taps_ ? 1 : window.x.taps;
  for (int64_t run = 0; run < run_count && method != Method::kWinograd; ++run) {
    offsets[run] = run / across * window.y.dilation * row_bytes +
                   run % across * window.x.dilation * pixel_bytes;
  }
  return offsets;
}

void IntegerFilter::pack_direct(const Weights& weights, uint8_t* packed) const {
  const int64_t width = group_columns();
  const int64_t own = weights.channels();
  const int64_t columns_in_stated_group = columns / (channels / own);
  const int64_t taps = window.taps();
  const int64_t across = joins_taps_ ? window.x.taps : 1;
  for (int64_t column = 0; column < columns; ++column) {
    const int64_t in_panel = column % width % panel_width_;
    const int64_t first = column % width - in_panel;
    const int64_t stride = round_up(std::min(panel_width_, width - first), lanes_) * kStepBytes;
    uint8_t* target =
        packed + column / width * group_bytes() + first * column_bytes() + in_panel * kStepBytes;
    const int64_t first_channel = column % width / columns_in_stated_group * own;
    const int16_t* source = weights.column(column).data();
    for (int64_t tap = 0; tap < taps; ++tap) {
      const int64_t position =
          tap / across * steps * step_length() + tap % across * channels + first_channel;
      for (int64_t channel = 0; channel < own; ++channel) {
        put(target, stride, position + channel, operands, source[channel * taps + tap]);
      }
    }
  }
}

void IntegerFilter::pack_depthwise(const Weights& weights, uint8_t* packed) const {
  for (int64_t column = 0; column < copies * columns; ++column) {
    const int64_t in_block = column % panel_width_;
    uint8_t* target = packed + (column - in_block) * column_bytes() +
                      integer::depthwise_place(in_block, lanes_) * kStepBytes;
    const std::span<const int16_t> taps = weights.column(column % columns);
    for (int64_t tap = 0; tap < run_count; ++tap) {
      put(target, panel_width_ * kStepBytes, tap, operands, taps[tap]);
    }
  }
}

template <int kPoints>
void IntegerFilter::pack_winograd(const Weights& weights, const int (&transform)[kPoints][3],
                                  uint8_t* packed) const {
  const auto spread = [&](int point, const auto* taps, int64_t step) {
    return transform[point][0] * taps[0] + transform[point][1] * taps[step] +
           transform[point][2] * taps[2 * step];
  };
  std::vector<int16_t> filters;  // [column][channel][tap], of one panel
  for (int64_t first = 0; first < columns; first += panel_width_) {
    const int64_t count = std::min(panel_width_, columns - first);
    filters.clear();
    for (int64_t column = first; column < first + count; ++column) {
      const std::span<const int16_t> numbers = weights.column(column);
      filters.insert(filters.end(), numbers.begin(), numbers.end());
    }
    const int64_t stride = round_up(count, lanes_) * kStepBytes;
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t column = 0; column < count; ++column) {
        const int16_t* filter = &filters[(column * channels + channel) * 9];
        uint8_t* target = packed + first * column_bytes() + column * kStepBytes;
#pragma GCC unroll 6
        for (int y = 0; y < kPoints; ++y) {
          const int row[] = {spread(y, filter, 3), spread(y, filter + 1, 3),
                             spread(y, filter + 2, 3)};
#pragma GCC unroll 6
          for (int x = 0; x < kPoints; ++x, target += steps * stride) {
            put(target, stride, channel, Operands::kWords, static_cast<int16_t>(spread(x, row, 1)));
          }
        }
      }
    }
  }
}

integer::Finish IntegerFilter::pack_finish(const Node& node, const Weights& weights, int shift,
                                           Packer& packer) const {
  integer::Finish finish;
  const int64_t places = groups_ * panels_in_group_ * panel_width_;
  // The sums are of code - shift, and should have been of code - zero.
  const int64_t correction = shift - node.attributes.integer("input_zero");
  finish.starts = packer.pack<int32_t>(places, [&](int32_t* starts) {
    std::fill_n(starts, places, 0);
    const Tensor bias = node.inputs[ops::kBiasInput]->constant->load();
    for (int64_t column = 0; column < copies * columns; ++column) {
      const std::span<const int16_t> numbers = weights.column(column % columns);
      const int64_t total = std::accumulate(numbers.begin(), numbers.end(), int64_t{0});
      starts[place_of(column)] =
          static_cast<int32_t>(bias.as<int32_t>()[column % columns] + correction * total);
    }
  });
  const auto pack_floats = [&](size_t input) {
    return packer.pack<float>(places, [&](float* list) {
      std::fill_n(list, places, 0);
      const Tensor stated = node.inputs[input]->constant->load();
      for (int64_t column = 0; column < copies * columns; ++column) {
        list[place_of(column)] = stated.as<float>()[column % columns];
      }
    });
  };
  finish.scales = pack_floats(ops::kScalesInput);
  finish.offsets = pack_floats(ops::kOffsetsInput);
  finish.rounding = ops::rounding_in(node.attributes);
  if (node.output()->dtype == DType::kF32) finish.result = integer::Result::kFloats;
  if (node.output()->dtype == DType::kU8) finish.result = integer::Result::kCodes;
  return finish;
}

}  // namespace linnet::cpu
