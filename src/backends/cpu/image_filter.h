#pragma once

#include "backends/cpu/region_kernel.h"

namespace linnet::cpu {

// One group of a convolution over images: how its weights are packed, and which algorithm suits it.
//
// Weights are panels of table.panel_width columns, [panel][tap][channel][column]. A filter that
// Winograd's algorithm can run has [panel][chunk of channels][tap][channel][column], which serves
// the direct product too, so that the choice is free in each run.
class ImageFilter {
 public:
  static constexpr int64_t kMaxBlockTiles = 72;

  // `max_points` bounds the rounding error: 0 allows only the direct product.
  ImageFilter(const kernels::Window& window, int64_t channels, int64_t columns,
              const kernels::KernelTable& table, int64_t max_points);

  // Whether Winograd's algorithm can run a filter, and may be faster.
  static bool suits_winograd(const kernels::Window& window, int64_t channels, int64_t columns);

  const kernels::Window& window() const { return window_; }
  int64_t channels() const { return channels_; }
  int64_t columns() const { return columns_; }
  int64_t panels() const { return ceil_div(columns_, width_); }
  int64_t panel_size() const { return window_.taps() * channels_ * width_; }
  int64_t packed_size() const { return panels() * panel_size(); }
  int64_t chunk() const;  // how many channels are packed together

  // `weights` is [column][channel][tap], and may be misaligned.
  void pack(const kernels::KernelTable& table, const float* weights, float* packed) const;

  // How to share an output among threads, and what each does with its part.
  struct Plan {
    int64_t points = 0;  // along each axis; 0 for the direct product
    int64_t row_parts = 1;
    int64_t panel_parts = 1;

    int64_t side() const { return points == 0 ? 1 : points - 2; }
  };
  Plan plan(int64_t height, int64_t width, int64_t threads) const;

  // How many of these Winograd tiles to stage at once.
  int64_t block_tiles(int64_t points, int64_t tiles) const;

  double multiply_adds(int64_t points, int64_t height, int64_t width) const;
  double cycles(const Plan& plan, int64_t height, int64_t width) const;  // roughly, for one part

 private:
  kernels::Window window_;
  int64_t channels_;
  int64_t columns_;
  int64_t width_;
  int64_t tile_rows_;
  int64_t max_points_;
};

}  // namespace linnet::cpu
