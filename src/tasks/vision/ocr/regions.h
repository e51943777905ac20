// From the map of a DB text detector to the strips that hold text.
#pragma once

#include <vector>

#include "tasks/vision/ocr/strip.h"

namespace linnet::vision {

inline constexpr size_t kMaxRegions = 5000;

struct Regions {
  std::vector<Strip> strips;  // each may be upside down
  float angle = 0;            // which most text has, with the same doubt
};

// `map` has each pixel's probability of being in the core of a line. `scale` turns its pixels into
// the picture's. Throws past kMaxRegions.
Regions find_regions(std::span<const float> map, image::Size size, image::Point scale);

}  // namespace linnet::vision
