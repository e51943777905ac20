// The SIMD routines: float32 pointers and sizes in, nothing allocated, nothing thrown. Each is
// written once over Highway and compiled for every instruction set. Strides count elements.
#pragma once

#include <array>
#include <cstdint>
#include <span>

#include "base/noise.h"
#include "base/range.h"
#include "kernels/attention.h"
#include "kernels/axes.h"
#include "kernels/images.h"
#include "kernels/isa.h"

#include "kernels/pointwise_program.h"
#include "kernels/recurrent.h"

namespace linnet::kernels {

// The left operand of a product is staged as [depth block][row][kBlock], zero-padded in depth.
// Its rows are then a fixed distance apart, and a convolution's taps are mere offsets.
inline constexpr int64_t kBlock = 16;

struct Activation {
  enum class Kind : uint8_t { kNone, kRelu, kLeakyRelu, kClamp };  // the last only in a Sink

  Kind kind = Kind::kNone;
  float slope = 0;
  float low = 0;
  float high = 0;
};

// Rows of channels, as a product or a convolution reads them.
struct Source {
  const float* data = nullptr;  // the first channel of row `rows.begin`
  int64_t row_stride = 0;
  Range rows;  // every other row is zero, and is not read
  int64_t channels = 0;
  Activation activation;
  // For `stage` alone: each row is staged together with the rows after it, this many in all. They
  // must follow each other in memory.
  int64_t window = 1;
};

// Where sums go: out = function(activation((sum + bias + addends) * scale)).
struct Sink {
  struct Operand {
    const float* data = nullptr;  // the first column of row `rows.begin`; null if there is none
    int64_t row_stride = 0;
  };

  float* data = nullptr;  // likewise
  int64_t row_stride = 0;
  Range rows;  // every other row is dropped
  int64_t columns = 0;
  const float* bias = nullptr;  // readable up to a whole number of vectors
  std::array<Operand, 2> addends;
  Operand scale;  // one for each row
  Activation activation;
  Opcode function = Opcode::kCopy;  // or one of kSinkFunctions

  // For sums that are not whole yet, and get only their bias.
  Sink unfinished() const { return {data, row_stride, rows, columns, bias}; }
};

// sums[row][panel column] = the sum over taps and depth of left[tap][row][depth] * right.
struct Product {
  const float* left = nullptr;  // staged
  int64_t left_block_stride = 0;
  int64_t left_tap_stride = 0;
  const float* right = nullptr;  // one panel: [tap][depth][panel_width]
  int64_t right_tap_stride = 0;
  int64_t taps = 1;
  int64_t blocks = 0;  // of depth
  int64_t rows = 0;
  int64_t columns = 0;    // of the panel that are wanted; the others' sums are undefined
  float* sums = nullptr;  // [rows][panel_width]
  // It is done this many times, each with its three arrays moved on by these steps.
  int64_t repeats = 1;
  int64_t left_step = 0;
  int64_t right_step = 0;
  int64_t sums_step = 0;
  // Weights that a later product reads: they are brought into cache a little at a time.
  const float* upcoming = nullptr;
  int64_t upcoming_size = 0;
};

// A product whose left operand stays where it is. Each row is made of runs of depth, which begin at
// the same offsets from every row's pointer.
struct RowProduct {
  const float* const* rows = nullptr;  // one for each of the Sink's
  std::span<const int64_t> runs;
  int64_t run_length = 0;
  const float* right = nullptr;  // panels of [run][run_length][panel_width]
  int64_t panel_stride = 0;
  int64_t band = 0;      // how many tiles of rows go through all the panels together
  bool resumes = false;  // the Sink's data holds sums to go on from, with their bias
  // Whether to bring each panel into cache while the one before is in use, and then `upcoming`.
  bool fetches_weights = false;
  const float* upcoming = nullptr;
};

// Tiles of a fast convolution (toom_cook_points.h, fourier_points.h). Tile t covers the rows
// first_rows[t] + i * dilation.
struct Tiles {
  const int64_t* first_rows = nullptr;
  int64_t count = 0;
  int64_t dilation = 1;
  int64_t points = 0;
  int64_t outputs = 0;  // of each tile
};

struct KernelTable {
  Isa isa = Isa::kScalar;
  int64_t panel_width = 0;   // the columns of a register tile
  int64_t tile_rows = 0;     // and its most rows
  int64_t pointer_rows = 0;  // or in a RowProduct

  // Stages the rows first + i * step, for i below count.
  void (*stage)(const Source& source, int64_t first, int64_t step, int64_t count, float* staged,
                int64_t block_stride) = nullptr;
  void (*multiply)(const Product& product) = nullptr;
  // For a few columns only, where a panel would be mostly padding. `right` is [tap][depth] for
  // column 0, then for column 1, and so on.
  void (*multiply_narrow)(const Product& product) = nullptr;
  // `sums` is [rows.size()][panel_width].
  void (*finish)(const float* sums, Range rows, const Sink& sink) = nullptr;

  void (*multiply_rows)(const RowProduct& product, const Sink& sink) = nullptr;

  // Reads each tile's rows, moved by `shift`, and stages them as [point][block][tile][kBlock].
  void (*toom_input)(const Source& source, const Tiles& tiles, int64_t shift, float* staged,
                     int64_t point_stride, int64_t block_stride) = nullptr;
  // From `taps` arrays of `size` weights, the two for the points +a and -a of pair `pair`.
  void (*toom_weights)(int64_t points, int64_t pair, const float* weights, int64_t taps,
                       int64_t size, float* plus, float* minus) = nullptr;
  // `sums` is [point][tile][panel_width].
  void (*toom_output)(const float* sums, int64_t point_stride, const Tiles& tiles,
                      const Sink& sink) = nullptr;

  // The same by Fourier transform. A group's points get their `size` weights one after another.
  decltype(toom_input) fourier_input = nullptr;
  void (*fourier_weights)(int64_t group, const float* weights, int64_t taps, int64_t size,
                          float* points) = nullptr;
  decltype(toom_output) fourier_output = nullptr;

  // Row r reads the source's rows r * stride + shift + tap * dilation. `weights` is
  // [tap][round_up(channels, kBlock)].
  void (*depthwise)(const Source& source, const float* weights, int64_t taps, int64_t stride,
                    int64_t dilation, int64_t shift, const Sink& sink) = nullptr;

  // The channels are a multiple of 4. `weights` are panels of [chunk of channels][tap][channel].
  void (*winograd)(const Image& image, const Window& window, const WinogradBlock& block,
                   const float* weights, const Sink& sink) = nullptr;
  // The Sink's rows are the pixels of output row `y`, and there is at least a vector of channels.
  // `weights` is [tap][channel], and `pixels` has room for kDepthwisePixels pointers for each tap.
  void (*depthwise_row)(const Image& image, const Window& window, int64_t y, const float* weights,
                        const float** pixels, const Sink& sink) = nullptr;
  // Row `y` of the output, which is `width` pixels wide. The whole input is `height` rows high.
  void (*pool_row)(const Image& image, int64_t height, const Window& window, Pooling pooling,
                   int64_t y, int64_t width, float* target) = nullptr;

  // `scratch` has attention_scratch_size() floats.
  void (*attend)(const AttentionPanel& panel, float* scratch) = nullptr;
  void (*survey_mask)(Matrix mask, int64_t queries, int64_t length, MaskEffect* effects) = nullptr;

  // Copies, transposes or broadcasts into rows that are dense. The source may be misaligned, as
  // weights in a model file are.
  void (*copy_matrix)(const float* source, int64_t row_stride, int64_t column_stride, int64_t rows,
                      int64_t columns, float* target, int64_t target_stride) = nullptr;
  void (*evaluate)(const PointwiseTile& tile) = nullptr;

  // Along each dense row. `shift` may be null; without `centered` the mean is taken as zero.
  void (*softmax)(const float* source, int64_t rows, int64_t columns, float* target) = nullptr;
  void (*normalize)(const float* source, int64_t rows, int64_t columns, bool centered,
                    float epsilon, const float* scale, const float* shift, float* target) = nullptr;

  // Gives one result for each column. Squares are taken round `centres`, unless that is null.
  void (*fold_columns)(Fold fold, const Columns& source, const float* centres,
                       float* target) = nullptr;
  // For each column, the first or last row that holds its `wanted` value or a NaN. There must be
  // one, and fewer than 2^31 rows.
  void (*find_in_columns)(const Columns& source, const float* wanted, bool last,
                          int64_t* rows) = nullptr;
  // `target` has the source's stride.
  void (*softmax_columns)(const Columns& source, bool logarithm, float* target) = nullptr;
  // The rows are dense, and `terms` has an entry for each column.
  void (*standardize)(const float* source, int64_t rows, int64_t columns,
                      const Standardization& terms, float* target) = nullptr;
  void (*resample)(const float* source, const Resampling& filter, float* target) = nullptr;

  // target[i] = mean + scale * normal_noise(key, positions.begin + i).
  void (*normal_noise)(NoiseKey key, Range positions, float mean, float scale,
                       float* target) = nullptr;

  // Does nothing but independent multiply-adds in registers, and returns how many flops that was.
  double (*spin_multiply_adds)(int64_t rounds) = nullptr;

  // Reads memory as fast as it comes, and returns the sum so that the reading is not left out.
  float (*stream_through)(const float* data, int64_t count) = nullptr;

  RecurrentKernels recurrent;
  DecodingKernels decoding;
};

// `isa` must be one of supported_isas().
KernelTable kernels_for(Isa isa);

}  // namespace linnet::kernels
