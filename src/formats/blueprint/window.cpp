#include "formats/blueprint/window.h"

#include <algorithm>

namespace linnet::blueprint {

Pair read_pair(const Operation& operation, const std::string& name, int64_t low, int64_t fallback) {
  const std::vector<int64_t> numbers = operation.integers(name, low);
  if (numbers.size() > 2) operation.param(name).reject("[y, x], or one number");
  return numbers.empty() ? Pair{fallback, fallback} : Pair{numbers.front(), numbers.back()};
}

Pair extents_of(const Shape& image, ImageLayout layout) {
  return {image[layout.rows()], image[layout.rows() + 1]};
}

Window::Window(const Operation& operation, Pads pads)
    : stride(read_pair(operation, "stride", 1, 1)),
      dilation(read_pair(operation, "dilation", 1, 1)),
      before(read_pair(operation, "padding", 0, 0)),
      stated_after(before) {
  const std::vector<int64_t> sides = operation.integers("pads", 0);
  if (sides.empty()) return;
  if (sides.size() != 4) operation.param("pads").reject("[top, left, bottom, right]");
  if (pads == Pads::kRead) before = {sides[0], sides[1]};
  stated_after = {sides[2], sides[3]};
}

int64_t Window::needed_after(size_t axis, Pair input, Pair taps, Pair output) const {
  const int64_t reach = (output[axis] - 1) * stride[axis] + (taps[axis] - 1) * dilation[axis] + 1;
  return reach - before[axis] - input[axis];
}

int Window::fit(Pair input, Pair taps, Pair output) const {
  int score = 2;
  for (size_t axis = 0; axis < 2; ++axis) {
    const int64_t after = needed_after(axis, input, taps, output);
    if (after > std::max((taps[axis] - 1) * dilation[axis], stated_after[axis])) return 0;
    if (after <= -stride[axis]) score = 1;
  }
  return score;
}

Attributes Window::attributes(Pair input, Pair taps, Pair output) const {
  Dims pads = to_dims(before);
  for (size_t axis = 0; axis < 2; ++axis) {
    pads.emplace_back(std::max<int64_t>(needed_after(axis, input, taps, output), 0));
  }
  return {{"strides", to_dims(stride)},
          {"dilations", to_dims(dilation)},
          {"kernel_shape", to_dims(taps)},
          {"pads", pads}};
}

Expr cropped(const Expr& image, Pair size) {
  return image.slice(2, 0, size[0]).slice(3, 0, size[1]);
}

}  // namespace linnet::blueprint
