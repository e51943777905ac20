#include "tasks/vision/ocr/regions.h"

#include <algorithm>
#include <cmath>
#include <numbers>
#include <optional>

#include "base/error.h"

namespace linnet::vision {
namespace {

using image::Point;

constexpr float kPi = std::numbers::pi_v<float>;
// These three are PP-OCR's.
constexpr float kCoreThreshold = 0.3F;
constexpr float kLeastMean = 0.6F;
constexpr float kGrowth = 1.6F;
constexpr float kLeastThickness = 3;
constexpr float kLongEnough = 2.5F;  // times its thickness, for a strip to show its own direction
constexpr float kLongEnoughToBend = 8;

// Pixels of a core in one row.
struct Run {
  int y = 0;
  int begin = 0;
  int end = 0;
  float sum = 0;
  size_t parent = 0;  // in a forest of those that touch
};

size_t root_of(std::vector<Run>& runs, size_t index) {
  while (runs[index].parent != index) index = runs[index].parent = runs[runs[index].parent].parent;
  return index;
}

std::vector<Run> connected_runs(std::span<const float> map, image::Size size) {
  std::vector<Run> runs;
  size_t above = 0;  // the first that a later one may still touch
  for (int y = 0; y < size.height; ++y) {
    const float* row = map.data() + int64_t{y} * size.width;
    for (int x = 0; x < size.width; ++x) {
      if (!(row[x] > kCoreThreshold)) continue;
      Run run = {y, x, x, 0, runs.size()};
      // A gap of one pixel is bridged.
      for (; x < size.width && x <= run.end + 1; ++x) {
        if (!(row[x] > kCoreThreshold)) continue;
        run.end = x + 1;
        run.sum += row[x];
      }
      --x;
      runs.push_back(run);
      while (runs[above].y < y - 1 || (runs[above].y < y && runs[above].end < run.begin)) ++above;
      for (size_t other = above; runs[other].y < y && runs[other].begin <= run.end; ++other) {
        runs[root_of(runs, other)].parent = root_of(runs, runs.size() - 1);
      }
    }
  }
  return runs;
}

// The points come sorted by y and then by x.
std::vector<Point> convex_outline(const std::vector<Point>& points) {
  std::vector<Point> outline;
  const auto add_side = [&](const auto& begin, const auto& end) {
    const size_t start = outline.size();
    for (auto point = begin; point != end; ++point) {
      while (outline.size() >= start + 2) {
        const Point& a = outline[outline.size() - 2];
        const Point& b = outline.back();
        if ((b.x - a.x) * (point->y - a.y) > (b.y - a.y) * (point->x - a.x)) break;
        outline.pop_back();
      }
      outline.push_back(*point);
    }
    outline.pop_back();
  };
  add_side(points.begin(), points.end());
  add_side(points.rbegin(), points.rend());
  return outline;
}

// In the picture's pixels.
struct Core {
  std::vector<Point> ends;  // the corners of its runs
  std::vector<Point> outline;
  Strip strip;
};

std::vector<std::vector<Run>> grouped(std::vector<Run> runs) {
  std::vector<std::vector<Run>> groups;
  std::vector<size_t> group_of(runs.size(), SIZE_MAX);
  for (size_t index = 0; index < runs.size(); ++index) {
    size_t& place = group_of[root_of(runs, index)];
    if (place == SIZE_MAX) {
      place = groups.size();
      groups.emplace_back();
    }
    groups[place].push_back(runs[index]);
  }
  return groups;
}

// Nothing if it is faint, or a speck.
std::optional<Core> core_of(const std::vector<Run>& runs, Point scale) {
  constexpr int kLongestPiece = 8;  // so that the ends show the shape of long runs too
  Core core;
  float sum = 0;
  int area = 0;
  for (const Run& run : runs) {
    sum += run.sum;
    area += run.end - run.begin;
    for (const int y : {run.y, run.y + 1}) {
      for (int x = run.begin; x < run.end + kLongestPiece; x += kLongestPiece) {
        core.ends.push_back(
            {static_cast<float>(std::min(x, run.end)) * scale.x, static_cast<float>(y) * scale.y});
      }
    }
  }
  if (sum < kLeastMean * static_cast<float>(area)) return std::nullopt;
  std::ranges::sort(core.ends, {}, [](const Point& point) { return std::pair(point.y, point.x); });
  core.outline = convex_outline(core.ends);
  core.strip = Strip::around(core.outline);
  if (core.strip.thickness < kLeastThickness * scale.y) return std::nullopt;
  return core;
}

// The bend and the tilt that make a long strip thinnest, if that is clearly thinner. Each is tried
// in steps, as how far it moves the ends.
Strip bent_to_fit(const Strip& straight, std::span<const Point> points) {
  constexpr int kSteps = 6;
  const float half = straight.length / 2;
  std::vector<Point> own;  // along, from -1 to 1, and across
  for (const Point& point : points) {
    const Point offset =
        on_turned_axes({point.x - straight.centre.x, point.y - straight.centre.y}, straight.angle);
    own.push_back({offset.x / half, offset.y});
  }
  Strip best = straight;
  const float step = straight.thickness / (1.5F * kSteps);
  for (int bend = -kSteps; bend <= kSteps; ++bend) {
    for (int tilt = -1; tilt <= 1 && bend != 0; ++tilt) {
      const float sag = static_cast<float>(bend) * step;
      const float rise = static_cast<float>(tilt) * step;
      float low = INFINITY;
      float high = -INFINITY;
      for (const auto [along, across] : own) {
        const float rest = across - (sag * along + rise) * along;
        low = std::min(low, rest);
        high = std::max(high, rest);
      }
      if (high - low >= best.thickness) continue;
      best = {straight.at(0, (low + high) / 2), straight.angle + rise / half, straight.length,
              high - low, sag / (half * half)};
    }
  }
  return best.thickness < 0.85F * straight.thickness ? best : straight;
}

// Long strips count most. It is a median, since some text may run another way.
float usual_angle(const std::vector<Core>& cores) {
  const auto weight_of = [](const Core& core) { return core.strip.length - core.strip.thickness; };
  Point doubled;  // as angles, a strip's two directions are then one
  float total = 0;
  for (const Core& core : cores) {
    doubled.x += weight_of(core) * std::cos(2 * core.strip.angle);
    doubled.y += weight_of(core) * std::sin(2 * core.strip.angle);
    total += weight_of(core);
  }
  const auto is_long = [](const Core& core) {
    return core.strip.length >= kLongEnough * core.strip.thickness;
  };
  if (std::ranges::none_of(cores, is_long)) return 0;
  const float mean = std::atan2(doubled.y, doubled.x) / 2;
  std::vector<std::pair<float, float>> offsets;
  for (const Core& core : cores) {
    offsets.emplace_back(angle_between(mean, core.strip.angle, kPi), weight_of(core));
  }
  std::ranges::sort(offsets);
  float seen = 0;
  for (const auto& [offset, weight] : offsets) {
    seen += weight;
    if (seen >= total / 2) return mean + offset;
  }
  return mean;
}

}  // namespace

Regions find_regions(std::span<const float> map, image::Size size, Point scale) {
  std::vector<Core> cores;
  for (const std::vector<Run>& runs : grouped(connected_runs(map, size))) {
    if (std::optional<Core> core = core_of(runs, scale)) cores.push_back(std::move(*core));
  }
  if (cores.size() > kMaxRegions) {
    fail(ErrorCode::kInvalidArgument, "it has {} pieces of text, and the limit is {}; crop it",
         cores.size(), kMaxRegions);
  }
  Regions regions = {.angle = usual_angle(cores)};
  for (const Core& core : cores) {
    Strip strip = core.strip;
    strip.angle = regions.angle + angle_between(regions.angle, strip.angle, kPi);
    // A lone digit's core is a thin upright one.
    const bool crosses = std::abs(strip.angle - regions.angle) > kPi / 4;
    if (strip.length < (crosses ? 2 : 1) * kLongEnough * strip.thickness) {
      strip = Strip::around(core.outline, regions.angle);
    } else if (strip.length > kLongEnoughToBend * strip.thickness) {
      strip = bent_to_fit(strip, core.ends);
    }
    // The network was taught cores that are shrunk in proportion to area over perimeter.
    const float margins =
        kGrowth * strip.length * strip.thickness / (strip.length + strip.thickness);
    strip.length += margins;
    strip.thickness += margins;
    regions.strips.push_back(strip);
  }
  return regions;
}

}  // namespace linnet::vision
