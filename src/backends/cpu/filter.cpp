#include "backends/cpu/filter.h"

#include <algorithm>

#include "kernels/toom_cook_points.h"

namespace linnet::cpu {
namespace {

using kernels::kBlock;

// In floats.
constexpr int64_t kSmallFilterSize = 64 << 10;
constexpr int64_t kMaxStagedSize = 128 << 10;

constexpr int64_t kLongRun = 4096;
constexpr int64_t kFewestFourierTiles = 18;

// What transforming a vector of a tile, or of the weights, costs in multiply-adds.
struct Transforms {
  double input = 0;
  double output = 0;
  double weights = 0;
};

Transforms toom_cook_transforms(int64_t points, int64_t parts, int64_t taps) {
  const int64_t half = points / 2;
  return {static_cast<double>(parts * points * (half + 3)),
          static_cast<double>(half * (points - taps + 1) + 4 * points),
          static_cast<double>(parts * (half - 1) * (2 * taps + 4))};
}

Transforms fourier_transforms(int64_t taps) {
  constexpr double kEachWay = 480;
  return {kEachWay, kEachWay, static_cast<double>(kernels::kFourierGroups * (2 * taps + 12))};
}

}  // namespace

Filter::Filter(const FilterShape& shape, const kernels::KernelTable& table, int64_t max_points)
    : shape_(shape),
      width_(table.panel_width),
      tile_rows_(table.tile_rows),
      narrow_(shape.columns * 8 <= width_),
      max_points_(max_points),
      panels_per_phase_(ceil_div(shape.columns, width_)),
      part_taps_(shape.taps) {
  if (narrow_ || shape.taps == 1 || shape.stride != 1 || shape.dilation > kMaxBlockTiles) {
    max_points_ = 0;
  }
  if (max_points_ == 0) return;

  parts_ = ceil_div(shape.taps, kernels::kMaxToomTaps);
  part_taps_ = ceil_div(shape.taps, parts_);
  const int64_t points = cheapest_points(kLongRun, false);
  // Parts may need a tap of padding, which is not worth keeping for short runs alone.
  if (points == 0 || (is_fourier(points) && padded_taps() > shape.taps)) {
    parts_ = 1;
    part_taps_ = shape.taps;
  }
  if (points == 0) {
    max_points_ = 0;
  } else if (panels() * points * parts(points) * tap_size() <= kSmallFilterSize) {
    fixed_points_ = points;
  }
}

int64_t Filter::panel_size() const {
  if (narrow_) return shape_.columns * shape_.taps * depth();
  return (is_transformed() ? fixed_points_ * parts(fixed_points_) : padded_taps()) * tap_size();
}

bool Filter::allows_fourier() const {
  return max_points_ == kernels::kMaxToomPoints && shape_.taps <= kernels::kMaxFourierTaps;
}

// In vector multiply-adds for each channel and vector of columns.
double Filter::cost(int64_t points, int64_t rows, bool transforms_weights) const {
  // A register tile of fewer rows waits on its own results.
  constexpr int64_t kMinBusyRows = 4;
  if (points == 0) return static_cast<double>(std::max(rows, kMinBusyRows) * shape_.taps);

  const int64_t span = outputs(points) * shape_.dilation;
  const int64_t tiles = rows / span * shape_.dilation + std::min(rows % span, shape_.dilation);
  const Transforms each = is_fourier(points) ? fourier_transforms(shape_.taps)
                                             : toom_cook_transforms(points, parts_, part_taps_);
  const auto products = static_cast<double>(points * parts(points) * std::max(tiles, kMinBusyRows));
  const double input = each.input / static_cast<double>(panels() * width_);
  const double output = each.output / static_cast<double>(std::max(depth(), kBlock));
  const double weights = each.weights * static_cast<double>(ceil_div(tiles, block_tiles(points)));
  return products + (input + output) * static_cast<double>(tiles) +
         (transforms_weights ? weights : 0);
}

int64_t Filter::cheapest_points(int64_t rows, bool transforms_weights) const {
  // More points round worse, so they must be clearly faster.
  constexpr double kMargin = 0.98;
  int64_t best = 0;
  const auto consider = [&](int64_t points) {
    if (outputs(points) >= 2 &&
        cost(points, rows, transforms_weights) < kMargin * cost(best, rows, transforms_weights)) {
      best = points;
    }
  };
  for (int64_t points = kernels::kMinToomPoints; points <= max_points_; points += 2) {
    if (part_taps_ <= kernels::kMaxToomTaps) consider(points);
  }
  if (allows_fourier()) consider(kernels::kFourierPoints);
  return best;
}

// How many tiles, or rows of a direct product, can be staged within an L2 cache.
int64_t Filter::room(int64_t points) const {
  return kMaxStagedSize / (std::max(depth(), kBlock) * (points == 0 ? 1 : points * parts(points)));
}

// With this many tiles, transforming the weights adds about a tenth to the products. That is worth
// overflowing the cache for, though not by much.
int64_t Filter::repaying_tiles(int64_t points) const {
  if (is_fourier(points)) return kFewestFourierTiles;
  return std::min(12 * part_taps_, std::max(room(points) * 7 / 4, int64_t{48}));
}

// Small weights are cheap to read again, so their blocks are small and stay in a close cache.
// Others are best read as seldom as the room allows.
int64_t Filter::block_tiles(int64_t points) const {
  int64_t tiles = 24;
  if (points == 0) {
    tiles = std::min<int64_t>(room(0), packed_size() <= kSmallFilterSize ? 96 : 256);
  } else if (is_fourier(points) && !is_transformed()) {
    // So many points overflow the L2 cache in any case, and stream well from the next.
    tiles = std::clamp(5 * room(points), int64_t{48}, int64_t{96});
  } else if (!is_transformed()) {
    tiles = std::clamp(room(points), repaying_tiles(points), kMaxBlockTiles);
  }
  return std::max(tiles / tile_rows_, int64_t{1}) * tile_rows_;
}

int64_t Filter::preferred_rows() const {
  const int64_t points = is_transformed() ? fixed_points_ : cheapest_points(kLongRun, true);
  if (points == 0) return block_tiles(0);
  return std::min(block_tiles(points), repaying_tiles(points)) * outputs(points);
}

int64_t Filter::ample_rows() const { return std::max(plan(kLongRun).block_rows, preferred_rows()); }

RowPlan Filter::plan(int64_t rows) const {
  return plan_with(is_transformed() ? fixed_points_ : cheapest_points(rows, true), rows);
}

RowPlan Filter::plan_with(int64_t points, int64_t rows) const {
  if (points == 0) {
    const int64_t block = std::min(block_tiles(0), std::max(rows, int64_t{1}));
    // The taps share staged rows, or have their own.
    const int64_t staged_rows = block * shape_.taps + 1;
    return {1, block, 0, staged_rows * depth() + round_up(block * width_, kBlock)};
  }
  const int64_t granule = outputs(points) * shape_.dilation;
  const int64_t groups = std::clamp(block_tiles(points) / shape_.dilation, int64_t{1},
                                    std::max(ceil_div(rows, granule), int64_t{1}));
  const int64_t tiles = groups * shape_.dilation;
  const int64_t staged = points * point_size(tiles, parts(points) * depth());
  const int64_t sums = points * point_size(tiles, width_);
  const int64_t at_once = is_fourier(points) ? kernels::kFourierGroupPoints : 2 * parts_;
  return {granule, groups * granule, points, staged + sums + at_once * tap_size()};
}

double Filter::multiply_adds(const RowPlan& plan, int64_t rows) const {
  const double per_output = plan.points == 0
                                ? static_cast<double>(shape_.taps)
                                : static_cast<double>(plan.points * parts(plan.points)) /
                                      static_cast<double>(outputs(plan.points));
  return per_output * static_cast<double>(rows) *
         static_cast<double>(shape_.phases * shape_.window * shape_.channels * shape_.columns);
}

double Filter::cycles(const RowPlan& plan, int64_t rows) const {
  const double moved = static_cast<double>(rows) * static_cast<double>(depth() + panels() * width_);
  return (multiply_adds(plan, rows) + 4 * moved) / static_cast<double>(width_);
}

// A transposed convolution may also lack some taps of some phases.
void Filter::clear_padding(int64_t panel, float* target) const {
  const bool full = !narrow_ && shape_.phases == 1 && padded_taps() == shape_.taps &&
                    depth() == shape_.window * shape_.channels &&
                    (panel + 1) * width_ <= shape_.columns;
  if (!full) std::fill_n(target, narrow_ ? panel_size() : padded_taps() * tap_size(), 0.0F);
}

void Filter::pack_tap(const kernels::KernelTable& table, TapWeights weights, int64_t panel,
                      int64_t tap, float* target) const {
  if (weights.data == nullptr) return;
  const int64_t position = tap / shape_.window * depth() + tap % shape_.window * shape_.channels;
  if (narrow_) {
    return table.copy_matrix(weights.data, weights.column_stride, weights.channel_stride,
                             shape_.columns, shape_.channels, target + position,
                             shape_.taps * depth());
  }
  const int64_t first = panel % panels_per_phase() * width_;
  table.copy_matrix(weights.data + first * weights.column_stride, weights.channel_stride,
                    weights.column_stride, shape_.channels,
                    std::min(width_, shape_.columns - first), target + position * width_, width_);
}

void Filter::transform_panel(const kernels::KernelTable& table, const float* plain,
                             float* target) const {
  const int64_t size = tap_size();
  if (is_fourier(fixed_points_)) {
    for (int64_t group = 0; group < kernels::kFourierGroups; ++group) {
      table.fourier_weights(group, plain, shape_.taps, size,
                            target + group * kernels::kFourierGroupPoints * size);
    }
    return;
  }
  const int64_t point = parts_ * size;
  for (int64_t part = 0; part < parts_; ++part) {
    const float* taps = plain + part * part_taps_ * size;
    float* out = target + part * size;
    std::copy_n(taps, size, out);
    std::copy_n(taps + (part_taps_ - 1) * size, size, out + point);
    for (int64_t pair = 0; 2 * pair + 2 < fixed_points_; ++pair) {
      float* plus = out + (2 * pair + 2) * point;
      table.toom_weights(fixed_points_, pair, taps, part_taps_, size, plus, plus + point);
    }
  }
}

}  // namespace linnet::cpu
