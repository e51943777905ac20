// The three transforms at every number of points, against the sum that defines a convolution.
#include <gtest/gtest.h>

#include <random>
#include <vector>

#include "kernels/kernels.h"
#include "kernels/toom_cook_points.h"

namespace linnet::kernels {
namespace {

// One tile, with each column filtered by its own taps, so that the products are elementwise.
void check_tile(const KernelTable& table, int64_t points, int64_t taps) {
  const int64_t columns = std::min(table.panel_width, kBlock) - 1;
  const int64_t size = kBlock * table.panel_width;
  std::mt19937 random(points * 100 + taps);
  std::normal_distribution<float> normal;
  std::vector<float> x(points * columns);
  std::vector<float> weights(taps * size);
  for (float& element : x) element = normal(random);
  for (float& element : weights) element = normal(random);

  const int64_t first_row = 0;
  const Tiles tiles = {&first_row, 1, 1, points, points - taps + 1};
  std::vector<float> staged(points * kBlock);
  table.toom_input({x.data(), columns, {0, points}, columns}, tiles, 0, staged.data(), kBlock, 0);

  std::vector<float> transformed(points * size);
  std::copy_n(weights.begin(), size, transformed.begin());
  std::copy_n(weights.end() - size, size, transformed.begin() + size);
  for (int64_t point = 2; point < points; point += 2) {
    float* plus = &transformed[point * size];
    table.toom_weights(points, point / 2 - 1, weights.data(), taps, size, plus, plus + size);
  }

  std::vector<float> sums(points * table.panel_width);
  for (int64_t point = 0; point < points; ++point) {
    for (int64_t c = 0; c < columns; ++c) {
      sums[point * table.panel_width + c] =
          staged[point * kBlock + c] * transformed[point * size + c];
    }
  }
  const std::vector<float> bias(table.panel_width);
  std::vector<float> y(tiles.outputs * columns);
  table.toom_output(sums.data(), table.panel_width, tiles,
                    {y.data(), columns, {0, tiles.outputs}, columns, bias.data()});

  for (int64_t i = 0; i < std::ssize(y); ++i) {
    double expected = 0;
    for (int64_t tap = 0; tap < taps; ++tap) {
      expected += double{x[i + tap * columns]} * weights[tap * size + i % columns];
    }
    ASSERT_NEAR(y[i], expected, 1e-4)
        << name_of(table.isa) << ", " << points << " points, " << taps << " taps";
  }
}

TEST(ToomCook, EveryTileSize) {
  for (const Isa isa : supported_isas()) {
    for (int64_t points = kMinToomPoints; points <= kMaxToomPoints; points += 2) {
      for (int64_t taps = 2; taps < points && taps <= kMaxToomTaps; ++taps)
        check_tile(kernels_for(isa), points, taps);
    }
  }
}

}  // namespace
}  // namespace linnet::kernels
