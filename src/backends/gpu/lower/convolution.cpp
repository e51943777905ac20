// Convolution as a product whose left factor is never stored: a row is a position of the output,
// and the depth is [tap][channel]. A transposed one is an ordinary one with a column for each
// channel of each phase, since the outputs of one phase all use the same taps.
#include <algorithm>

#include "backends/gpu/lower/lowering.h"
#include "backends/gpu/lower/product.h"
#include "backends/gpu/lower/window.h"

namespace linnet::gpu {
namespace {

// Channels are padded to whole quads on both sides.
struct Filter {
  struct Axis {
    int64_t size = 1;  // of the weights
    int64_t taps = 1;  // of a phase
    int64_t phases = 1;
  };

  Filter(const Node& node, const Window& window)
      : is_transposed(window.is_transposed),
        groups(node.attributes.integer("group")),
        inputs(constant_size(window.channels()) / groups),
        outputs(constant_size(window.output_channels()) / groups) {
    for (const WindowAxis& axis : window.axes) {
      const int64_t size = constant_size(axis.taps);
      const int64_t count = is_transposed ? constant_size(axis.stride) : 1;
      axes.push_back({size, ceil_div(size, count), count});
      taps *= axes.back().taps;
      phases *= count;
    }
  }

  bool is_transposed;
  int64_t groups;
  int64_t inputs;  // of a group
  int64_t outputs;
  std::vector<Axis> axes;
  int64_t taps = 1;
  int64_t phases = 1;
};

class FilterWeights : public WeightSource {
 public:
  FilterWeights(Constant weights, Filter filter)
      : weights_(std::move(weights)), filter_(std::move(filter)) {}

  void read(int64_t batch, int64_t column, std::span<float> target) override {
    const int64_t output = column % round_up(filter_.outputs, 4);
    if (output >= filter_.outputs) return;
    if (!loaded_) loaded_ = weights_.load();
    const int64_t size = loaded_->shape.elements(2, loaded_->shape.rank());
    const int64_t input_stride = filter_.is_transposed ? filter_.outputs * size : size;
    const float* first =
        loaded_->as<float>() + (batch * filter_.inputs * filter_.outputs +
                                output * (filter_.is_transposed ? 1 : filter_.inputs)) *
                                   size;
    for (int64_t tap = 0; tap < filter_.taps; ++tap) {
      const std::optional<int64_t> place = place_of(tap, column / round_up(filter_.outputs, 4));
      for (int64_t input = 0; place && input < filter_.inputs; ++input)
        target[tap * round_up(filter_.inputs, 4) + input] = first[input * input_stride + *place];
    }
  }

 private:
  // Within the weights' window; nothing if the phase lacks this tap.
  std::optional<int64_t> place_of(int64_t tap, int64_t phase) const {
    int64_t place = 0;
    int64_t stride = 1;
    for (size_t index = filter_.axes.size(); index-- > 0;) {
      const Filter::Axis& axis = filter_.axes[index];
      const int64_t position = tap % axis.taps * axis.phases + phase % axis.phases;
      if (position >= axis.size) return std::nullopt;
      place += position * stride;
      stride *= axis.size;
      tap /= axis.taps;
      phase /= axis.phases;
    }
    return place;
  }

  Constant weights_;
  std::optional<Tensor> loaded_;
  Filter filter_;
};

// The ordinary convolution that gives all phases. Its outputs are the product's rows.
std::vector<WindowAxis> sliding_axes(const Window& window) {
  std::vector<WindowAxis> axes = window.axes;
  for (WindowAxis& axis : axes) {
    if (!window.is_transposed) continue;
    const Dim first = floor_div(axis.pad, axis.stride);
    axis.outputs = floor_div(axis.outputs - 1 + axis.pad, axis.stride) - first + 1;
    axis.taps = ceil_div(axis.taps, axis.stride);
    axis.stride = 1;
    axis.dilation = -1;
    axis.pad = -first;
  }
  return axes;
}

LeftCode read_patches(Writer& writer, const Window& window, const Filter& filter) {
  const std::vector<WindowAxis> axes = sliding_axes(window);
  Strided source = window.input;  // with a last axis for the groups
  source.shape.back() = filter.inputs;
  source.shape.emplace_back(filter.groups);
  source.strides.emplace_back(filter.inputs);

  LeftCode code;
  code.row_setup = fmt::format("int base$i = batch * {};\n", filter.inputs);
  code.step_setup = fmt::format(
      "int tap$u = position$u / {0};\nint channel$u = position$u % {0};\n"
      "int reach$u = 0;\n",
      round_up(filter.inputs, 4));
  std::string exists = fmt::format("tap$u < {}", filter.taps);
  Dim inner_rows = 1;
  Dim inner_taps = 1;
  for (size_t index = axes.size(); index-- > 0;) {
    const WindowAxis& axis = axes[index];
    Fields fields = axis.fields(writer, index);
    fields.insert(
        {{"inner_rows", writer.size(inner_rows)}, {"inner_taps", writer.size(inner_taps)}});
    code.row_setup += fill_in(
        "int origin${a}_$i = row$i / $inner_rows % $outputs * $stride - $pad;\n"
        "base$i += origin${a}_$i * $input_stride;\n",
        fields);
    code.step_setup += fill_in(
        "int shift${a}_$u = tap$u / $inner_taps % $taps * $dilation;\n"
        "reach$u += shift${a}_$u * $input_stride;\n",
        fields);
    const bool stays_inside = !window.is_transposed && axis.pad == 0 && axis.end_pad == 0;
    if (!stays_inside)
      exists += fill_in(" && to_uint(origin${a}_$i + shift${a}_$u) < to_uint($length)", fields);
    inner_rows = inner_rows * axis.outputs;
    inner_taps = inner_taps * axis.taps;
  }
  const std::string image_rows = writer.size(inner_rows);
  code.row_setup +=
      fmt::format("base$i += row$i / {} * {};\n", image_rows, writer.size(source.strides[0]));
  code.quad = writer.quad(source, window.channel_axis, "base$i + reach$u", "channel$u", exists);
  return code;
}

std::string locate_output(Writer& writer, const Window& window, const Filter& filter) {
  std::string code = fmt::format(
      "int at = batch * {0} + column % {1};\n"
      "int count = min({0} - column % {1}, 4);\n",
      filter.outputs, round_up(filter.outputs, 4));
  if (!window.is_transposed)
    return code + fmt::format("at += row * {};\n", filter.outputs * filter.groups);
  const std::vector<WindowAxis> sliding = sliding_axes(window);
  Dim inner_rows = 1;
  Dim inner_columns = round_up(filter.outputs, 4);
  for (size_t index = sliding.size(); index-- > 0;) {
    Fields fields = window.axes[index].fields(writer, index);
    fields.insert({{"inner_rows", writer.size(inner_rows)},
                   {"inner_columns", writer.size(inner_columns)},
                   {"slides", writer.size(sliding[index].outputs)},
                   {"first", writer.size(-sliding[index].pad)}});
    code += fill_in(R"(int place$a = (row / $inner_rows % $slides + $first) * $stride +
              column / $inner_columns % $stride - $pad;
count = pick(0, count, place$a >= 0 && place$a < $outputs);
at += place$a * $output_stride;
)",
                    fields);
    inner_rows = inner_rows * sliding[index].outputs;
    inner_columns = inner_columns * window.axes[index].stride;
  }
  const std::string image_rows = writer.size(inner_rows);
  return code +
         fmt::format("at += row / {} * {};\n", image_rows, writer.size(window.output.strides[0]));
}

bool suits_a_product(const Node& node, const Window& window) {
  if (!node.inputs[1]->constant || !window.is_channels_last() || window.taps() == 0) return false;
  if (!window.channels().is_constant() || !window.output_channels().is_constant()) return false;
  const int64_t groups = node.attributes.integer("group");
  if (groups > 1 && constant_size(window.output_channels()) < 8 * groups) return false;
  // Dilation and short windows would fill the phases with zeros.
  return !window.is_transposed || std::ranges::all_of(window.axes, [](const WindowAxis& axis) {
    return axis.dilation == 1 && constant_size(axis.stride) <= 2 * constant_size(axis.taps);
  });
}

}  // namespace

Plan lower_convolution(const Node& node, const Target& target) {
  const Window window(node);
  if (!suits_a_product(node, window)) return lower_direct_convolution(node, target);
  const Filter filter(node, window);
  Dim rows = window.output.shape[0];
  for (const WindowAxis& axis : sliding_axes(window)) rows = rows * axis.outputs;
  return lower_product(
      node, target,
      {.name = window.is_transposed ? "transposed_convolution" : "convolution",
       .batches = filter.groups,
       .rows = rows,
       .columns = filter.phases * round_up(filter.outputs, 4),
       .depth = filter.taps * round_up(filter.inputs, 4),
       .taps = filter.taps,
       .left = [&](Writer& writer) { return read_patches(writer, window, filter); },
       .weights = std::make_shared<FilterWeights>(node.inputs[1]->constant.value(), filter),
       .locate = [&](Writer& writer) { return locate_output(writer, window, filter); },
       .has_whole_quads = filter.outputs % 4 == 0,
       .has_few_columns = filter.outputs <= 2,
       .bias = window.bias(node)});
}

}  // namespace linnet::gpu
