#include "image/canvas.h"

#include <algorithm>
#include <cmath>
#include <vector>

#include "image/font.h"

namespace linnet::image {
namespace {

// Bright enough for black letters.
constexpr auto kPalette = std::to_array<Colour>({{255, 214, 10},
                                                 {64, 224, 120},
                                                 {90, 200, 255},
                                                 {255, 130, 110},
                                                 {226, 150, 255},
                                                 {255, 170, 50},
                                                 {60, 232, 220},
                                                 {255, 140, 200},
                                                 {190, 240, 70},
                                                 {170, 180, 255},
                                                 {230, 200, 160}});

Colour colour_of(const LabelledBox& box) {
  return kPalette[static_cast<uint64_t>(box.kind) % kPalette.size()];
}

Rect rounded(const Box& box) {
  const auto at = [](float position) { return static_cast<int>(std::lround(position)); };
  return {at(box.left), at(box.top), at(box.right) - at(box.left), at(box.bottom) - at(box.top)};
}

}  // namespace

void Canvas::fill(const Rect& rect, Colour colour) {
  const int left = std::max(rect.left, 0);
  const int right = std::min(rect.right(), image_.size().width);
  if (left >= right) return;
  for (int y = std::max(rect.top, 0); y < std::min(rect.bottom(), image_.size().height); ++y) {
    std::fill(image_.row(y) + left, image_.row(y) + right, pixel_of(colour));
  }
}

void Canvas::outline(const Rect& rect, Colour colour) {
  for (const int top : {rect.top, rect.bottom() - dot_}) {
    fill({rect.left, top, rect.width, dot_}, colour);
  }
  for (const int left : {rect.left, rect.right() - dot_}) {
    fill({left, rect.top, dot_, rect.height}, colour);
  }
}

int Canvas::width_of(std::string_view text) const {
  return (static_cast<int>(font::glyphs_of(text).size()) * font::kAdvance - 1) * dot_;
}

void Canvas::write(std::string_view text, int x, int y, Align align, Colour colour) {
  if (align != Align::kLeft) x -= align == Align::kRight ? width_of(text) : width_of(text) / 2;
  y -= font::kCapitalHeight * dot_ / 2;
  for (const char glyph : font::glyphs_of(text)) {
    for (int row = 0; row < font::kHeight; ++row) {
      for (int column = 0; column < font::kWidth; ++column) {
        if (!font::has_dot(glyph, row, column)) continue;
        fill({x + column * dot_, y + row * dot_, dot_, dot_}, colour);
      }
    }
    x += font::kAdvance * dot_;
  }
}

Image with_boxes(const Image& image, std::span<const LabelledBox> boxes) {
  constexpr size_t kMaxLabelBytes = 200;
  constexpr double kPixelsPerDot = 400;  // of the picture's side
  const Size size = image.size();
  const int dot = static_cast<int>(std::ceil(std::sqrt(size.area()) / kPixelsPerDot));
  Canvas canvas(image.copy(), dot);
  const std::vector<LabelledBox> last_first(boxes.rbegin(), boxes.rend());
  for (const LabelledBox& box : last_first) {
    canvas.outline(rounded(box.box.clipped(whole_box(size))), colour_of(box));
  }
  for (const LabelledBox& box : last_first) {
    if (box.label.empty()) continue;
    const std::string_view label = std::string_view(box.label).substr(0, kMaxLabelBytes);
    const Rect around = rounded(box.box.clipped(whole_box(size)));
    // Above the box, but within the picture.
    Rect tag = {0, 0, canvas.width_of(label) + 2 * dot, (font::kHeight + 2) * dot};
    tag.left = std::max(std::min(around.left, size.width - tag.width), 0);
    tag.top = around.top >= tag.height ? around.top - tag.height : around.top;
    canvas.fill(tag, colour_of(box));
    canvas.write(label, tag.left + dot, tag.top + dot + font::kCapitalHeight * dot / 2,
                 Canvas::Align::kLeft, {0, 0, 0});
  }
  return canvas.image();
}

}  // namespace linnet::image
