// What the plots have in common.
#pragma once

#include <string>
#include <vector>

#include "image/canvas.h"

namespace linnet::plot_style {

inline constexpr int kTickLength = 6;
inline constexpr int kLabelGap = 12;

inline constexpr image::Colour kPaper = {255, 255, 255};
inline constexpr image::Colour kInk = {40, 40, 48};
inline constexpr image::Colour kRule = {222, 224, 230};
inline constexpr image::Colour kWave = {36, 98, 168};

struct Tick {
  double share;  // of the way along the axis
  std::string label;
};

// At multiples of 1, 2 or 5 times a power of ten.
std::vector<Tick> ticks_between(double low, double high, int most);

void draw_frame(image::Canvas& canvas, const image::Rect& box);

}  // namespace linnet::plot_style
