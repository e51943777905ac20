// How stored pixels are turned for display.
#pragma once

#include <string_view>

#include "image/codec.h"

namespace linnet::image {

struct Orientation {
  // Upright unless the block states another one soundly, as viewers have it.
  static Orientation from_exif(std::string_view exif);

  bool is_upright() const { return !reverses_x && !reverses_y && !swaps_axes; }
  Size displayed(Size stored) const;

  // Copies whole stored rows to their places.
  void place(const Rows& rows, const Image& target) const;

  // The stored axes are reversed first.
  bool reverses_x = false;
  bool reverses_y = false;
  bool swaps_axes = false;
};

}  // namespace linnet::image
