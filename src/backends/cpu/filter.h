#pragma once

#include "backends/cpu/region_kernel.h"
#include "kernels/fourier_points.h"

namespace linnet::cpu {

// The one form that matrix products and convolutions all take:
//
//   out[q * phases + phase][column] = the sum over tap and channel of
//       in[q * stride + tap * dilation][channel] * weight[phase][tap][channel][column]
//
// A matrix product has one tap. A transposed convolution has a phase for each step of its stride.
struct FilterShape {
  int64_t channels = 0;
  int64_t columns = 0;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t phases = 1;
  // Neighbouring rows of the input that count as one, their channels one after another.
  int64_t window = 1;
};

// One matrix [channel][column] of a filter's weights. Null data stands for zeros.
struct TapWeights {
  const float* data = nullptr;
  int64_t channel_stride = 0;
  int64_t column_stride = 0;
};

// How a filter's weights are packed, and which algorithm suits it.
//
// Weights are panels of table.panel_width columns: [phase][panel][tap][depth][column]. For
// Toom-Cook, a long filter is cut into `parts` short ones whose products are summed; a Fourier
// transform takes it whole. Transformed weights are several times as large, so only small filters
// keep them, as [phase][panel][point][part][depth][column]. Large ones transform a panel just
// before they use it: that costs less than fetching the difference from memory, and leaves the tile
// size free.
class Filter {
 public:
  // `max_points` bounds the rounding error: 0 allows only the direct product, and the most allows
  // the Fourier transform too.
  Filter(const FilterShape& shape, const kernels::KernelTable& table, int64_t max_points);

  const FilterShape& shape() const { return shape_; }
  int64_t depth() const { return round_up(shape_.window * shape_.channels, kernels::kBlock); }
  int64_t panels_per_phase() const { return panels_per_phase_; }
  int64_t panels() const { return shape_.phases * panels_per_phase(); }
  int64_t tap_size() const { return depth() * width_; }
  int64_t panel_size() const;
  int64_t packed_size() const { return panels() * panel_size(); }
  static bool is_fourier(int64_t points) { return points == kernels::kFourierPoints; }
  int64_t parts(int64_t points) const { return is_fourier(points) ? 1 : parts_; }
  int64_t part_taps(int64_t points) const { return is_fourier(points) ? shape_.taps : part_taps_; }
  // Of one tile.
  int64_t outputs(int64_t points) const {
    return (is_fourier(points) ? kernels::kFourierLength : points) - part_taps(points) + 1;
  }

  // So few columns that each is packed as [tap][depth], for dot products.
  bool is_narrow() const { return narrow_; }
  bool is_transformed() const { return fixed_points_ != 0; }

  // These count steps of q.
  int64_t preferred_rows() const;
  int64_t ample_rows() const;
  RowPlan plan(int64_t rows) const;
  RowPlan plan_with(int64_t points, int64_t rows) const;
  double multiply_adds(const RowPlan& plan, int64_t rows) const;  // as executed, less the padding
  double cycles(const RowPlan& plan, int64_t rows) const;         // roughly

  // `weights(phase, tap)` gives TapWeights, a window's rows counting as taps. `packed` is where
  // panel 0 goes, and `scratch` has pack_scratch_size() floats.
  template <typename Weights>
  void pack(const kernels::KernelTable& table, Range panels, const Weights& weights, float* packed,
            float* scratch) const {
    for (int64_t panel = panels.begin; panel < panels.end; ++panel) {
      float* target = packed + panel * panel_size();
      float* plain = is_transformed() ? scratch : target;
      clear_padding(panel, plain);
      for (int64_t tap = 0; tap < shape_.taps * shape_.window; ++tap) {
        pack_tap(table, weights(panel / panels_per_phase(), tap), panel, tap, plain);
      }
      if (is_transformed()) transform_panel(table, scratch, target);
    }
  }
  int64_t pack_scratch_size() const { return is_transformed() ? padded_taps() * tap_size() : 0; }

 private:
  int64_t padded_taps() const { return parts_ * part_taps_; }
  bool allows_fourier() const;
  int64_t room(int64_t points) const;
  int64_t repaying_tiles(int64_t points) const;
  int64_t block_tiles(int64_t points) const;
  double cost(int64_t points, int64_t rows, bool transforms_weights) const;
  int64_t cheapest_points(int64_t rows, bool transforms_weights) const;
  void clear_padding(int64_t panel, float* target) const;
  void pack_tap(const kernels::KernelTable& table, TapWeights weights, int64_t panel, int64_t tap,
                float* target) const;
  void transform_panel(const kernels::KernelTable& table, const float* plain, float* target) const;

  FilterShape shape_;
  int64_t width_;
  int64_t tile_rows_;
  bool narrow_;
  int64_t max_points_;
  int64_t panels_per_phase_;
  int64_t parts_ = 1;
  int64_t part_taps_;
  int64_t fixed_points_ = 0;
};

// The most tiles in a block.
inline constexpr int64_t kMaxBlockTiles = 128;

// Room for one point's staged tiles or sums. The odd line keeps the points in different cache sets.
inline int64_t point_size(int64_t tiles, int64_t columns) {
  return round_up(tiles * columns, 2 * kernels::kBlock) + kernels::kBlock;
}

}  // namespace linnet::cpu
