#pragma once

#include <span>

#include "image/image.h"

namespace linnet::vision {

// A rectangle at any angle, which text runs along. It may be bent, as on a curled page.
struct Strip {
  // The smallest around a convex outline, along its longer side.
  static Strip around(std::span<const image::Point> points);
  // The same at a given angle.
  static Strip around(std::span<const image::Point> points, float angle);

  // From the centre: in the direction of reading, and towards the next line.
  image::Point at(float along, float across) const;

  Strip turned_over() const;

  // Of the part between two shares of its length.
  image::Box bounds(float from = 0, float to = 1) const;

  image::Point centre;
  float angle = 0;  // clockwise, in radians
  float length = 0;
  float thickness = 0;
  float bend = 0;  // its middle line lies this times the square of `along` towards the next line
};

// A point's coordinates on axes that are turned by `angle`.
image::Point on_turned_axes(image::Point point, float angle);

// From -period / 2 to period / 2.
float angle_between(float from, float to, float period);

}  // namespace linnet::vision
