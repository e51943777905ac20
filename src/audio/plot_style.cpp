#include "audio/plot_style.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace linnet::plot_style {

std::vector<Tick> ticks_between(double low, double high, int most) {
  const double least_step = (high - low) / most;
  const double decade = std::pow(10, std::floor(std::log10(least_step)));
  double step = 10 * decade;
  for (const double factor : {5, 2, 1}) {
    if (factor * decade >= least_step) step = factor * decade;
  }
  constexpr double kSlack = 1e-6;
  const int decimals = std::max(static_cast<int>(std::ceil(-std::log10(step) - kSlack)), 0);
  std::vector<Tick> ticks;
  for (auto i = static_cast<int>(std::ceil(low / step - kSlack)); i <= high / step + kSlack; ++i) {
    ticks.push_back({(i * step - low) / (high - low), fmt::format("{:.{}f}", i * step, decimals)});
  }
  return ticks;
}

void draw_frame(image::Canvas& canvas, const image::Rect& box) {
  canvas.fill({box.left - 1, box.top - 1, box.width + 2, box.height + 2}, kInk);
  canvas.fill(box, kPaper);
}

}  // namespace linnet::plot_style
