#include "tasks/vision/ocr/strip.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace linnet::vision {

using image::Box;
using image::Point;

// The smallest has a side in common with the outline.
Strip Strip::around(std::span<const Point> points) {
  Strip best = around(points, 0);
  for (size_t index = 0; index < points.size(); ++index) {
    const Point& from = points[index];
    const Point& to = points[(index + 1) % points.size()];
    const Strip strip = around(points, std::atan2(to.y - from.y, to.x - from.x));
    if (strip.length * strip.thickness < best.length * best.thickness) best = strip;
  }
  if (best.thickness > best.length) {
    std::swap(best.length, best.thickness);
    best.angle += std::numbers::pi_v<float> / 2;
  }
  return best;
}

Strip Strip::around(std::span<const Point> points, float angle) {
  const Point first = on_turned_axes(points.front(), angle);
  Box box = {first.x, first.y, first.x, first.y};
  for (const Point& point : points) {
    const auto [x, y] = on_turned_axes(point, angle);
    box = box.joined({x, y, x, y});
  }
  const Point middle = {(box.left + box.right) / 2, (box.top + box.bottom) / 2};
  return {on_turned_axes(middle, -angle), angle, box.width(), box.height()};
}

Point Strip::at(float along, float across) const {
  const Point offset = on_turned_axes({along, across + bend * along * along}, -angle);
  return {centre.x + offset.x, centre.y + offset.y};
}

Strip Strip::turned_over() const {
  return {centre, angle + std::numbers::pi_v<float>, length, thickness, -bend};
}

Box Strip::bounds(float from, float to) const {
  const Point middle = at((from + to - 1) / 2 * length, 0);
  const float cosine = std::abs(std::cos(angle));
  const float sine = std::abs(std::sin(angle));
  const float half_width = (cosine * (to - from) * length + sine * thickness) / 2;
  const float half_height = (sine * (to - from) * length + cosine * thickness) / 2;
  return {middle.x - half_width, middle.y - half_height, middle.x + half_width,
          middle.y + half_height};
}

Point on_turned_axes(Point point, float angle) {
  const float cosine = std::cos(angle);
  const float sine = std::sin(angle);
  return {point.x * cosine + point.y * sine, point.y * cosine - point.x * sine};
}

float angle_between(float from, float to, float period) {
  return std::remainder(to - from, period);
}

}  // namespace linnet::vision
