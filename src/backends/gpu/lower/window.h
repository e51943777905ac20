// The geometry of a convolution or a pool, in either layout.
#pragma once

#include "backends/gpu/lower/writer.h"

namespace linnet::gpu {

struct WindowAxis {
  Dim length;  // of the input
  Dim input_stride;
  Dim outputs;
  Dim output_stride;
  Dim taps;
  Dim stride;
  Dim dilation;
  Dim pad;
  Dim end_pad;

  // With the names above, and `a` for the axis's number.
  Fields fields(Writer& writer, size_t number) const;
};

struct Window {
  explicit Window(const Node& node);

  Strided input;
  Strided output;
  size_t channel_axis = 1;
  std::vector<WindowAxis> axes;
  bool is_transposed = false;

  bool is_channels_last() const { return channel_axis + 1 == input.shape.size(); }
  const Dim& channels() const { return input.shape[channel_axis]; }
  const Dim& output_channels() const { return output.shape[channel_axis]; }
  Dim taps() const;

  std::optional<Strided> bias(const Node& node) const;  // with the output's shape
};

}  // namespace linnet::gpu
