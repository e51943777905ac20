#pragma once

#include <span>
#include <string>
#include <string_view>

#include "image/image.h"

namespace linnet::image {

// Draws on an image's own pixels. What falls outside it is dropped.
class Canvas {
 public:
  enum class Align : uint8_t { kLeft, kCentre, kRight };

  // `dot` is the side of one of the font's, in pixels.
  explicit Canvas(Image image, int dot = 2) : image_(std::move(image)), dot_(dot) {}

  const Image& image() const { return image_; }

  void fill(const Rect& rect, Colour colour);
  void outline(const Rect& rect, Colour colour);  // a dot thick, inside it

  // `y` is the middle of a capital.
  void write(std::string_view text, int x, int y, Align align, Colour colour);
  int width_of(std::string_view text) const;

 private:
  Image image_;
  int dot_;
};

struct LabelledBox {
  Box box;
  std::string label;  // may be empty
  int64_t kind = 0;   // which chooses the colour
};

// A copy with the boxes drawn, to a scale that suits its size. Earlier ones lie on top.
Image with_boxes(const Image& image, std::span<const LabelledBox> boxes);

}  // namespace linnet::image
