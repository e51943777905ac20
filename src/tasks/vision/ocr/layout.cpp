// Lines and columns, from where the pieces of text lie.
#include <algorithm>
#include <cmath>
#include <optional>

#include "tasks/vision/ocr/page.h"

namespace linnet::vision {
namespace {

using image::Box;
using image::Point;

float middle(const Box& box) { return (box.top + box.bottom) / 2; }

float shared_width(const Box& a, const Box& b) {
  return std::min(a.right, b.right) - std::max(a.left, b.left);
}

// Perspective and curled paper tilt some lines more than others. The long strips near a point tell
// the slope there, which is taken out about the page's middle.
void make_upright(std::vector<Cell>& cells, float angle) {
  constexpr float kMostTilt = 0.3F;
  constexpr float kReach = 5;  // in thicknesses
  std::vector<Point> centres;
  float axis = 0;
  for (const Cell& cell : cells) {
    centres.push_back(on_turned_axes(cell.strip.centre, angle));
    axis += centres.back().x / static_cast<float>(cells.size());
  }
  for (size_t index = 0; index < cells.size(); ++index) {
    const Strip& own = cells[index].strip;
    float tilts = 0;
    float weights = 100;  // for no tilt: as one strip that is ten times as long as it is thick
    for (size_t other = 0; other < cells.size(); ++other) {
      const Strip& strip = cells[other].strip;
      const float distance = (centres[other].y - centres[index].y) / (kReach * strip.thickness);
      if (std::abs(strip.angle - angle) > kMostTilt || std::abs(distance) > 3) continue;
      const float elongation = strip.length / strip.thickness;
      const float weight = elongation * elongation * std::exp(-distance * distance);
      tilts += weight * (strip.angle - angle);
      weights += weight;
    }
    const Point centre = {centres[index].x,
                          centres[index].y - (centres[index].x - axis) * tilts / weights};
    const bool crosses = std::abs(std::sin(own.angle - angle)) > 0.7F;
    cells[index].upright =
        Strip{centre, 0, crosses ? own.thickness : own.length, crosses ? own.length : own.thickness}
            .bounds();
  }
}

// How far a cell is above or below the line's nearest one, in its height. Nothing if it cannot
// belong to the line.
std::optional<float> offset_from(const Line& line, const Cell& cell) {
  const Box& box = cell.upright;
  const Box& nearest = std::ranges::max_element(line.cells, {}, [&](const Cell& other) {
                         return shared_width(other.upright, box);
                       })->upright;
  const float height = std::min(nearest.height(), box.height());
  if (shared_width(nearest, box) >
      std::min(height, 0.6F * std::min(nearest.width(), box.width()))) {
    return std::nullopt;
  }
  const float offset = std::abs(middle(box) - middle(nearest)) / height;
  return offset < 0.55F ? std::optional(offset) : std::nullopt;
}

std::vector<Line> lines_of(std::vector<Cell> cells) {
  constexpr size_t kOpenLines = 4;
  std::ranges::sort(cells, {}, [](const Cell& cell) { return middle(cell.upright); });
  std::vector<Line> lines;
  for (Cell& cell : cells) {
    Line* best = nullptr;
    float least = INFINITY;
    for (Line& line : std::span(lines).last(std::min(lines.size(), kOpenLines))) {
      const float offset = offset_from(line, cell).value_or(INFINITY);
      if (offset < least) std::tie(best, least) = std::pair(&line, offset);
    }
    (best != nullptr ? *best : lines.emplace_back()).cells.push_back(std::move(cell));
  }
  for (Line& line : lines) {
    std::ranges::sort(line.cells, {}, [](const Cell& cell) { return cell.upright.left; });
  }
  return lines;
}

// A gap from top to bottom through some lines.
struct Gutter {
  size_t first = 0;
  size_t end = 0;
  float x = 0;
};

bool crosses(const Line& line, float x) {
  return std::ranges::any_of(line.cells, [&](const Cell& cell) {
    return cell.upright.left < x && cell.upright.right > x;
  });
}

// In prose, most of the lines beside a gutter are long, and about as long as each other. The names
// and the prices in a table are not.
bool has_prose(std::span<const Line> lines, float x, bool on_left) {
  constexpr size_t kLeastLines = 3;
  constexpr size_t kLeastLetters = 20;
  std::vector<const Cell*> beside;
  float widest = 0;
  for (const Line& line : lines) {
    const auto right =
        std::ranges::find_if(line.cells, [&](const Cell& cell) { return cell.upright.left >= x; });
    if (right == (on_left ? line.cells.begin() : line.cells.end())) continue;
    beside.push_back(on_left ? &right[-1] : &*right);
    widest = std::max(widest, beside.back()->upright.width());
  }
  const size_t full = std::ranges::count_if(beside, [&](const Cell* cell) {
    return cell->letters.size() >= kLeastLetters && cell->upright.width() > 0.75F * widest;
  });
  return full >= kLeastLines && 5 * full >= 3 * beside.size();
}

std::optional<Gutter> find_gutter(std::span<const Line> lines) {
  std::vector<Gutter> refused;
  for (size_t seed = 0; seed < lines.size(); ++seed) {
    for (const Cell& cell : std::span(lines[seed].cells).subspan(1)) {
      Gutter gutter = {seed, seed, cell.upright.left - cell.upright.height() / 3};
      const bool is_known = std::ranges::any_of(refused, [&](const Gutter& other) {
        return other.end > seed && std::abs(other.x - gutter.x) < cell.upright.height() / 4;
      });
      if (is_known) continue;
      while (gutter.end < lines.size() && !crosses(lines[gutter.end], gutter.x)) ++gutter.end;
      while (gutter.first > 0 && !crosses(lines[gutter.first - 1], gutter.x)) --gutter.first;
      const auto block = lines.subspan(gutter.first, gutter.end - gutter.first);
      if (has_prose(block, gutter.x, true) && has_prose(block, gutter.x, false)) return gutter;
      refused.push_back(gutter);
    }
  }
  return std::nullopt;
}

// A table is a run of lines that have several cells. Its columns are what their extents merge into.
void number_columns(std::span<Line> table) {
  std::vector<Cell*> cells;
  for (Line& line : table) {
    for (Cell& cell : line.cells) cells.push_back(&cell);
  }
  std::ranges::sort(cells, {}, [](const Cell* cell) { return cell->upright.left; });
  int column = -1;
  float right = -INFINITY;
  for (Cell* cell : cells) {
    const float margin = cell->upright.height() / 2;
    if (cell->upright.left + margin > right) ++column;
    right = std::max(right, cell->upright.right);
    cell->column = column;
  }
}

void append_in_order(std::vector<Cell> cells, std::vector<Line>& ordered) {
  std::vector<Line> lines = lines_of(std::move(cells));
  const std::optional<Gutter> gutter = find_gutter(lines);
  if (!gutter) {
    const auto is_plain = [](const Line& line) { return line.cells.size() == 1; };
    for (auto start = lines.begin(); start != lines.end();) {
      const auto end = std::find_if(start, lines.end(), is_plain);
      number_columns({start, end});
      start = std::find_if_not(end, lines.end(), is_plain);
    }
    ordered.insert(ordered.end(), lines.begin(), lines.end());
    return;
  }
  std::array<std::vector<Cell>, 4> parts;  // above, to the left, to the right, below
  for (size_t index = 0; index < lines.size(); ++index) {
    for (Cell& cell : lines[index].cells) {
      const size_t side = cell.upright.left < gutter->x ? 1 : 2;
      parts[index < gutter->first ? 0 : index < gutter->end ? side : 3].push_back(std::move(cell));
    }
  }
  for (std::vector<Cell>& part : parts) append_in_order(std::move(part), ordered);
}

}  // namespace

Page Page::arrange(std::vector<Cell> cells, float angle, image::Size size) {
  make_upright(cells, angle);
  Page page = {.angle = angle, .size = size};
  append_in_order(std::move(cells), page.lines);
  return page;
}

}  // namespace linnet::vision
