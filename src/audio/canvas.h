#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <vector>

namespace linnet {

using Colour = std::array<uint8_t, 3>;  // red, green, blue

struct Box {
  int left = 0;
  int top = 0;
  int width = 1;
  int height = 1;

  int right() const { return left + width; }
  int bottom() const { return top + height; }
};

// A picture to draw on. What falls outside it is dropped.
class Canvas {
 public:
  enum class Align : uint8_t { kLeft, kCentre, kRight };

  static void require_png();  // throws if libpng is missing

  Canvas(int width, int height, Colour background);

  void fill(const Box& box, Colour colour);
  // `y` is the middle of the line. There are glyphs only for numbers and for the plot's labels.
  void write(std::string_view text, int x, int y, Align align, Colour colour);

  std::vector<std::byte> png() const;

 private:
  int width_;
  int height_;
  std::vector<Colour> pixels_;
};

}  // namespace linnet
