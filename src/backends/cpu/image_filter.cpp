#include "backends/cpu/image_filter.h"

#include <algorithm>

namespace linnet::cpu {
namespace {

using kernels::WinogradBlock;

int64_t tiles_for(int64_t side, int64_t height, int64_t width) {
  return ceil_div(height, side) * ceil_div(width, side);
}

}  // namespace

ImageFilter::ImageFilter(const kernels::Window& window, int64_t channels, int64_t columns,
                         const kernels::KernelTable& table, int64_t max_points)
    : window_(window),
      channels_(channels),
      columns_(columns),
      width_(table.panel_width),
      tile_rows_(table.tile_rows),
      max_points_(suits_winograd(window, channels, columns) ? max_points : 0) {}

bool ImageFilter::suits_winograd(const kernels::Window& window, int64_t channels, int64_t columns) {
  constexpr int64_t kFewest = 8;
  const auto suits = [](const kernels::WindowAxis& axis) {
    return axis.taps == 3 && axis.stride == 1 && axis.dilation == 1;
  };
  return suits(window.y) && suits(window.x) && channels % 4 == 0 &&
         std::min(channels, columns) >= kFewest;
}

int64_t ImageFilter::chunk() const {
  const bool chunked = max_points_ > 0;
  return chunked ? std::min(WinogradBlock::kChunk, channels_) : channels_;
}

void ImageFilter::pack(const kernels::KernelTable& table, const float* weights,
                       float* packed) const {
  const int64_t taps = window_.taps();
  std::vector<float> transposed(taps > 1 ? panel_size() : 0);  // [channel][tap][column]
  for (int64_t first = 0; first < columns_; first += width_, packed += panel_size()) {
    const int64_t count = std::min(width_, columns_ - first);
    float* plain = taps > 1 ? transposed.data() : packed;
    if (count < width_) std::fill_n(plain, panel_size(), 0.0F);
    table.copy_matrix(weights + first * channels_ * taps, 1, channels_ * taps, channels_ * taps,
                      count, plain, width_);
    for (int64_t channel = 0; taps > 1 && channel < channels_; channel += chunk()) {
      const int64_t depth = std::min(chunk(), channels_ - channel);
      for (int64_t tap = 0; tap < taps; ++tap) {
        table.copy_matrix(plain + (channel * taps + tap) * width_, taps * width_, 1, depth, width_,
                          packed + (channel * taps + tap * depth) * width_, width_);
      }
    }
  }
}

// Each block transforms the weights again, and each panel reads all that a block has staged.
int64_t ImageFilter::block_tiles(int64_t points, int64_t tiles) const {
  constexpr int64_t kStagedFloats = 56 << 10;
  constexpr int64_t kFewest = 24;
  constexpr int64_t kMost = kMaxBlockTiles * 2 / 3;  // a block may be half as large again
  const int64_t wanted = std::clamp(kStagedFloats / (points * points * channels_), kFewest, kMost);
  const int64_t blocks = std::max((tiles + wanted / 2) / wanted, int64_t{1});
  return std::min(round_up(ceil_div(tiles, blocks), tile_rows_), tiles);
}

double ImageFilter::multiply_adds(int64_t points, int64_t height, int64_t width) const {
  const int64_t products = points == 0 ? height * width * window_.taps()
                                       : tiles_for(points - 2, height, width) * points * points;
  return static_cast<double>(products) * static_cast<double>(channels_ * columns_);
}

double ImageFilter::cycles(const Plan& plan, int64_t height, int64_t width) const {
  // A register tile of fewer rows waits on its own results.
  constexpr int64_t kMinBusyRows = 4;
  const int64_t rows = ceil_div(ceil_div(height, plan.side()), plan.row_parts) * plan.side();
  const int64_t count = std::max(tiles_for(plan.side(), rows, width), kMinBusyRows);
  const auto tiles = static_cast<double>(count);
  const auto my_panels = static_cast<double>(ceil_div(panels(), plan.panel_parts));
  const auto lines = my_panels * static_cast<double>(channels_);  // of weights, for each tap
  const double input_vectors = 2 * static_cast<double>(channels_) / static_cast<double>(width_);
  if (plan.points == 0) {
    constexpr double kRowsPerFetch = 3;
    constexpr double kCyclesPerInput = 4;  // it may well be in another core's cache
    return (tiles + kRowsPerFetch) * lines * static_cast<double>(window_.taps()) +
           tiles * input_vectors * kCyclesPerInput;
  }
  constexpr double kCyclesPerPoint = 3;  // to transform a vector in or out
  const auto blocks = static_cast<double>(ceil_div(count, block_tiles(plan.points, count)));
  const double transforms = kCyclesPerPoint * (input_vectors + 2 * my_panels);
  return static_cast<double>(plan.points * plan.points) *
         (lines * (tiles + 2.5 * blocks) + tiles * transforms);
}

ImageFilter::Plan ImageFilter::plan(int64_t height, int64_t width, int64_t threads) const {
  // More points round worse, so they must be clearly faster.
  constexpr double kMargin = 0.95;
  Plan best;
  for (const int64_t points : {0, 4, 6}) {
    if (points > max_points_) break;
    for (int64_t panel_parts = 1; panel_parts <= std::min(threads, panels()); ++panel_parts) {
      Plan plan = {points, 1, panel_parts};
      plan.row_parts = std::min(threads / panel_parts, ceil_div(height, plan.side()));
      const double margin = points == best.points ? 1 : kMargin;
      if (cycles(plan, height, width) < margin * cycles(best, height, width)) best = plan;
    }
  }
  return best;
}

}  // namespace linnet::cpu
