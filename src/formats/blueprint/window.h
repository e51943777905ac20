#pragma once

#include <array>

#include "formats/blueprint/operation.h"

namespace linnet::blueprint {

using Pair = std::array<int64_t, 2>;  // [y, x]

// A parameter that is [y, x], or one number for both.
Pair read_pair(const Operation& operation, const std::string& name, int64_t low, int64_t fallback);

// The sizes of an image's rows and columns.
Pair extents_of(const Shape& image, ImageLayout layout);

// How a convolution or a pool slides. A node states the pads before its image; those after it
// follow from its declared shape.
struct Window {
  enum class Pads : uint8_t { kRead, kIgnored };  // whether `pads` overrides `padding`

  Window(const Operation& operation, Pads pads);

  // 2 if the windows just cover the input, 1 if they leave some of it out, and 0 if one of them
  // starts past the input and its stated pads.
  int fit(Pair input, Pair taps, Pair output) const;

  // Of ONNX's Conv or pools. Their result may be larger than `output`, and is then to be cropped.
  Attributes attributes(Pair input, Pair taps, Pair output) const;

  // Negative if the last window ends before the input does.
  int64_t needed_after(size_t axis, Pair input, Pair taps, Pair output) const;

  Pair stride;
  Pair dilation;
  Pair before;
  Pair stated_after;
};

// To the first rows and columns of an NCHW image.
Expr cropped(const Expr& image, Pair size);

}  // namespace linnet::blueprint
