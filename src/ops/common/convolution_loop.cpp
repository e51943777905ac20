// The plain loop of Conv and ConvTranspose. With channels last, each output position is a sum, over
// the kernel's taps, of one input position's channels times that tap's matrix.
#include <algorithm>

#include "base/strided.h"
#include "ops/common/convolution.h"
#include "ops/common/elements.h"
#include "ops/common/products.h"

namespace linnet::ops {
namespace {

// One entry for each spatial axis.
struct Geometry {
  Geometry(const Call& call, Direction way) : direction(way) {
    const Attributes& attributes = call.attributes;
    const Shape& weights = call.input(1).shape;
    const size_t first = is_channels_last(attributes) ? 1 : 2;
    for (size_t axis = 0; axis + 2 < weights.rank(); ++axis) {
      input.push_back(call.input(0).shape[first + axis]);
      output.push_back(call.output().shape[first + axis]);
      kernel.push_back(weights[2 + axis]);
      strides.push_back(attributes.dims("strides")[axis].evaluate(call.symbols));
      dilations.push_back(attributes.dims("dilations")[axis].evaluate(call.symbols));
      pads.push_back(attributes.dims("pads")[axis].evaluate(call.symbols));
      check_pad(pads.back());
    }
  }

  // The flat input position that `tap` brings to the output's `position`, if there is one.
  std::optional<int64_t> source(const Shape& position, const Shape& tap) const {
    int64_t flat = 0;
    for (size_t axis = 0; axis < input.rank(); ++axis) {
      const int64_t shift = tap[axis] * dilations[axis] - pads[axis];
      int64_t at = position[axis] * strides[axis] + shift;
      if (direction == Direction::kTransposed) {
        if ((position[axis] - shift) % strides[axis] != 0) return std::nullopt;
        at = (position[axis] - shift) / strides[axis];
      }
      if (at < 0 || at >= input[axis]) return std::nullopt;
      flat = flat * input[axis] + at;
    }
    return flat;
  }

  Direction direction;
  Shape input;
  Shape output;
  Shape kernel;
  Shape strides;
  Shape dilations;
  Shape pads;  // at the beginning
};

// As [batch, position, channel].
std::span<const double> load_input(const Call& call, int64_t positions) {
  const TensorView& input = call.input(0);
  if (is_channels_last(call.attributes)) return load<double>(call, input);
  const int64_t channels = input.shape[1];
  return load<double>(call, rearranged(call, input, {input.shape[0], positions, channels},
                                       {channels * positions, 1, positions}));
}

// As [tap, group, input channel, output channel].
TensorView arrange_weights(const Call& call, int64_t taps, Direction direction) {
  const TensorView& weights = call.input(1);
  const int64_t groups = call.attributes.integer("group");
  const int64_t rows = weights.shape[0] / groups;
  const int64_t columns = weights.shape[1];
  const int64_t row = columns * taps;
  if (direction == Direction::kForward) {
    return rearranged(call, weights, {taps, groups, columns, rows}, {1, rows * row, taps, row});
  }
  return rearranged(call, weights, {taps, groups, rows, columns}, {1, rows * row, row, taps});
}

}  // namespace

void run_convolution(const Call& call, Direction direction) {
  const Geometry geometry(call, direction);
  const size_t rank = geometry.input.rank();
  const int64_t input_positions = geometry.input.elements();
  const std::span<const double> input = load_input(call, input_positions);
  const TensorView arranged = arrange_weights(call, geometry.kernel.elements(), direction);
  const std::span<const double> weights = load<double>(call, arranged);
  const int64_t groups = arranged.shape[1];
  const int64_t group_inputs = arranged.shape[2];
  const int64_t group_outputs = arranged.shape[3];
  const int64_t channels = groups * group_outputs;
  const std::span<const double> bias =
      call.has_input(2) ? load<double>(call, call.input(2)) : std::span<double>();

  const TensorView& output = call.output();
  const size_t size = size_of(output.dtype);
  const int64_t positions = geometry.output.elements();
  const Shape shape = {output.shape[0], positions, channels};
  const bool channels_last = is_channels_last(call.attributes);
  const TensorView result = channels_last ? output : scratch_tensor(call, output.dtype, shape);
  const std::span<double> sums = call.scratch.take<double>(channels);
  Shape position = Shape::filled(rank, 0);
  Shape tap = position;
  for (int64_t row = 0; row < shape[0] * positions; ++row) {
    const int64_t batch = row / positions;
    std::ranges::fill(sums, 0);
    std::ranges::copy(bias, sums.begin());
    for (int64_t tap_number = 0; tap_number < arranged.shape[0]; ++tap_number) {
      const std::optional<int64_t> source = geometry.source(position, tap);
      for (int64_t group = 0; source && group < groups; ++group) {
        const int64_t vector = (batch * input_positions + *source) * groups + group;
        const int64_t matrix = tap_number * groups + group;
        add_products(input.subspan(vector * group_inputs, group_inputs),
                     weights.data() + matrix * group_inputs * group_outputs,
                     sums.subspan(group * group_outputs, group_outputs));
      }
      next_index(tap, geometry.kernel, rank);
    }
    store(sums, {output.dtype, {channels}, result.bytes() + row * channels * size});
    next_index(position, geometry.output, rank);
  }
  if (!channels_last) {
    copy_strided(size, shape, result.data, shape.strides(), output.data,
                 {channels * positions, 1, positions});
  }
}

}  // namespace linnet::ops
