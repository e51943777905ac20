#include "backends/cpu/image_window.h"

#include <array>

namespace linnet::cpu {

std::optional<kernels::Window> window_of(const Node& node) {
  constexpr int64_t kMaxSpan = 1024;
  const Attributes& attributes = node.attributes;
  if (node.output()->rank() != 4 || attributes.integer("channels_last", 0) == 0)
    return std::nullopt;
  const bool has_weights = attributes.has("group");
  const Dims& taps = has_weights ? node.inputs[1]->shape : attributes.dims("kernel_shape");
  const Dims& pads = attributes.dims("pads");
  std::array<kernels::WindowAxis, 2> axes;
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const Dims numbers = {taps[taps.size() - 2 + axis], attributes.dims("strides")[axis],
                          attributes.dims("dilations")[axis], pads[axis], pads[2 + axis]};
    const auto is_usual = [](const Dim& number) {
      return Range{0, kMaxSpan + 1}.contains(number.constant().value_or(-1));
    };
    if (!std::ranges::all_of(numbers, is_usual)) return std::nullopt;
    const auto at = [&](size_t index) { return numbers[index].evaluate({}); };
    axes[axis] = {at(0), at(1), at(2), at(3), at(4)};
    if (axes[axis].extent() > kMaxSpan) return std::nullopt;
  }
  return kernels::Window{axes[0], axes[1]};
}

kernels::Image image_of(const Frame& frame, int64_t batch, Range channels, const float* zeros) {
  const Operand& input = frame.inputs[0];
  const Shape& shape = input.tensor->shape;
  kernels::Image image = {nullptr, input.rows, shape[2], shape[3], channels.size(), zeros};
  if (!input.rows.empty() && shape[2] > 0) {
    image.data =
        input.floats((batch * shape[1] + input.rows.begin) * shape[2] * shape[3] + channels.begin);
  }
  return image;
}

int64_t chunk_rows_of(const Node& region) {
  constexpr int64_t kChunkPixels = 160;
  const int64_t width = region.output()->shape[2].constant().value_or(kChunkPixels / 2);
  return ceil_div(kChunkPixels, std::max(width, int64_t{1}));
}

}  // namespace linnet::cpu
