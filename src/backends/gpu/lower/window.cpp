#include "backends/gpu/lower/window.h"

namespace linnet::gpu {

Fields WindowAxis::fields(Writer& writer, size_t number) const {
  return {{"a", number},
          {"length", writer.size(length)},
          {"input_stride", writer.size(input_stride)},
          {"outputs", writer.size(outputs)},
          {"output_stride", writer.size(output_stride)},
          {"taps", writer.size(taps)},
          {"stride", writer.size(stride)},
          {"dilation", writer.size(dilation)},
          {"pad", writer.size(pad)},
          {"end_pad", writer.size(end_pad)}};
}

Window::Window(const Node& node)
    : input(Strided::input(node, 0)),
      output(Strided::dense({Binding::Kind::kOutput, 0}, node.output()->shape)),
      is_transposed(core_of(node)->name == "ConvTranspose") {
  const Attributes& attributes = node.attributes;
  const size_t rank = input.shape.size() - 2;
  const bool has_channels_last = attributes.integer("channels_last", 0) != 0;
  if (has_channels_last) channel_axis = rank + 1;
  const Dims& taps =
      attributes.has("group") ? node.inputs[1]->shape : attributes.dims("kernel_shape");
  const Dims& pads = attributes.dims("pads");
  for (size_t index = 0; index < rank; ++index) {
    const size_t axis = index + (has_channels_last ? 1 : 2);
    axes.push_back({input.shape[axis], input.strides[axis], output.shape[axis],
                    output.strides[axis], taps[taps.size() - rank + index],
                    attributes.dims("strides")[index], attributes.dims("dilations")[index],
                    pads[index], pads[rank + index]});
    const WindowAxis& added = axes.back();
    if ((added.taps * added.dilation).constant().value_or(0) > kMaxIndex / 4)
      refuse("its window is past what 32 bits can index");
  }
}

Dim Window::taps() const {
  Dim count = 1;
  for (const WindowAxis& axis : axes) count = count * axis.taps;
  return count;
}

std::optional<Strided> Window::bias(const Node& node) const {
  if (!has_core_input(node, 2)) return std::nullopt;
  Strided result = {{Binding::Kind::kInput, 2}, output.shape, Dims(output.shape.size()), 0};
  result.strides[channel_axis] = 1;
  return result;
}

}  // namespace linnet::gpu
