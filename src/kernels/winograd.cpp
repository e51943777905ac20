// Winograd's F(2x2, 3x3) and F(4x4, 3x3): 16 products in place of 36, or 36 in place of 144.
//
// The points are 0, infinity, and one or two pairs +a and -a. Weights are transformed as they are
// used, since they would be four times as large to keep and to fetch; so their transform is the
// plain evaluation of a polynomial, and the output's takes on all the divisions.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/winograd.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include "kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kChunk = WinogradBlock::kChunk;
constexpr int kTaps = 3;

// Two pairs whose product is near 1 round less than the textbook's 1 and 2.
constexpr float kA = 0.625F;
constexpr float kB = 1.5F;

HWY_INLINE Vec add_scaled(Vec sum, float factor, Vec x) {
  return hn::MulAdd(splat(factor), x, sum);
}

// One axis of each transform. The order of the points is 0, infinity, +a, -a, +b, -b.
template <int kPoints>
struct Line;

template <>
struct Line<4> {
  static constexpr std::array<float, 4> kValues = {0, 0, 1, -1};

  static HWY_INLINE void input(const Vec (&x)[4], Vec (&y)[4]) {
    y[0] = hn::Sub(x[0], x[2]);
    y[1] = hn::Sub(x[3], x[1]);
    y[2] = hn::Add(x[2], x[1]);
    y[3] = hn::Sub(x[2], x[1]);
  }

  static HWY_INLINE void output(const Vec (&x)[4], Vec (&y)[2]) {
    y[0] = add_scaled(x[0], 0.5F, hn::Add(x[2], x[3]));
    y[1] = add_scaled(x[1], 0.5F, hn::Sub(x[2], x[3]));
  }
};

template <>
struct Line<6> {
  static constexpr std::array<float, 6> kValues = {0, 0, kA, -kA, kB, -kB};
  static constexpr float kA2 = kA * kA;
  static constexpr float kB2 = kB * kB;

  static HWY_INLINE void input(const Vec (&x)[6], Vec (&y)[6]) {
    const Vec even_a = add_scaled(x[4], -kB2, x[2]);
    const Vec odd_a = add_scaled(x[3], -kB2, x[1]);
    const Vec even_b = add_scaled(x[4], -kA2, x[2]);
    const Vec odd_b = add_scaled(x[3], -kA2, x[1]);
    y[0] = add_scaled(even_a, -kA2, add_scaled(x[2], -kB2, x[0]));
    y[1] = add_scaled(add_scaled(x[5], -kB2, x[3]), -kA2, odd_a);
    y[2] = hn::MulAdd(splat(kA), odd_a, even_a);
    y[3] = hn::NegMulAdd(splat(kA), odd_a, even_a);
    y[4] = hn::MulAdd(splat(kB), odd_b, even_b);
    y[5] = hn::NegMulAdd(splat(kB), odd_b, even_b);
  }

  static HWY_INLINE void output(const Vec (&x)[6], Vec (&y)[4]) {
    constexpr float kForA = 1 / (2 * kA2 * (kA2 - kB2));
    constexpr float kForB = 1 / (2 * kB2 * (kB2 - kA2));
    const Vec even_a = hn::Mul(splat(kForA), hn::Add(x[2], x[3]));
    const Vec odd_a = hn::Mul(splat(kForA * kA), hn::Sub(x[2], x[3]));
    const Vec even_b = hn::Mul(splat(kForB), hn::Add(x[4], x[5]));
    const Vec odd_b = hn::Mul(splat(kForB * kB), hn::Sub(x[4], x[5]));
    y[0] = add_scaled(hn::Add(even_a, even_b), 1 / (kA2 * kB2), x[0]);
    y[1] = hn::Add(odd_a, odd_b);
    y[2] = add_scaled(hn::Mul(splat(kA2), even_a), kB2, even_b);
    y[3] = add_scaled(add_scaled(x[1], kA2, odd_a), kB2, odd_b);
  }
};

// The output pixel at a tile's corner.
struct Corner {
  Corner(const WinogradBlock& block, int64_t tile)
      : y(block.rows.begin + tile / block.tiles_across() * block.side()),
        x(tile % block.tiles_across() * block.side()) {}

  void advance(const WinogradBlock& block) {
    x += block.side();
    if (x < block.width) return;
    x = 0;
    y += block.side();
  }

  int64_t y;
  int64_t x;
};

// `read(pixel)` loads a vector of channels.
template <int kPoints, typename Read>
HWY_INLINE void transform_tile(const float* const* pixels, const Read& read, float* out,
                               int64_t point_stride) {
  Vec half_done[kPoints][kPoints];
  for (int column = 0; column < kPoints; ++column) {
    Vec in[kPoints];
    Vec done[kPoints];
    LINNET_UNROLL
    for (int row = 0; row < kPoints; ++row) in[row] = read(pixels[row * kPoints + column]);
    Line<kPoints>::input(in, done);
    LINNET_UNROLL
    for (int row = 0; row < kPoints; ++row) half_done[row][column] = done[row];
  }
  for (const auto& row : half_done) {
    Vec done[kPoints];
    Line<kPoints>::input(row, done);
    LINNET_UNROLL
    for (const Vec& point : done) {
      store(point, out);
      advance(out, point_stride);
    }
  }
}

template <int kPoints>
void transform_inputs(const Image& image, const Window& window, const WinogradBlock& block) {
  const int64_t point_stride = block.staged_stride();
  Corner corner(block, block.tiles.begin);
  for (int64_t tile = 0; tile < block.tiles.size(); ++tile, corner.advance(block)) {
    std::array<const float*, kPoints * kPoints> pixels;
    for (int row = 0; row < kPoints; ++row) {
      LINNET_UNROLL
      for (int column = 0; column < kPoints; ++column) {
        pixels[row * kPoints + column] =
            image.pixel(window.y.first(corner.y) + row, window.x.first(corner.x) + column);
      }
    }
    for (int64_t channel = 0; channel < image.channels; channel += kLanes) {
      float* out = block.staged + channel / kChunk * kPoints * kPoints * point_stride +
                   tile * kChunk + channel % kChunk;
      const int64_t count = image.channels - channel;
      if (HWY_LIKELY(count >= kLanes)) {
        const auto read = [&](const float* pixel) HWY_ATTR { return load(pixel + channel); };
        transform_tile<kPoints>(pixels.data(), read, out, point_stride);
      } else {
        const auto read = [&](const float* pixel)
                              HWY_ATTR { return load_some(pixel + channel, count); };
        transform_tile<kPoints>(pixels.data(), read, out, point_stride);
      }
    }
  }
}

// One row of points, for a chunk of channels.
struct PointRow {
  int64_t points = 0;
  int64_t depth = 0;
  bool resumes = false;
  const float* left = nullptr;
  int64_t left_stride = 0;
  std::array<const float*, 6> right = {};  // each [depth][panel_width]
  float* sums = nullptr;
  int64_t sums_stride = 0;
  Lookahead lookahead;
};

constexpr int kUnroll = 4;

template <int kRows, int kVectors>
struct PointTile {
  static HWY_NOINLINE void run(PointRow& job, int64_t first_tile) {
    Lookahead lookahead = job.lookahead;
    for (int64_t point = 0; point < job.points; ++point) {
      const float* left = job.left + point * job.left_stride + first_tile * kChunk;
      const float* right = job.right[point];
      float* sums = job.sums + point * job.sums_stride + first_tile * kPanelWidth;
      Tile<kRows, kVectors> tile;
      job.resumes ? tile.load_from(sums) : tile.clear();
      const float* end = left + job.depth;
      for (; kUnrollsDepth && left < end; left += kUnroll) {
        for (int line = 0; line < kPanelWidth / kBlock; ++line) lookahead.advance();
        tile.add_four_products([&](int row) { return left + row * kChunk; }, right);
        right += kUnroll * kPanelWidth;
      }
      LINNET_STEPS_OF_DEPTH
      for (; !kUnrollsDepth && left < end; ++left, right += kPanelWidth) {
        tile.add_products([&](int row) { return left[row * kChunk]; }, right);
      }
      tile.store_to(sums);
    }
    job.lookahead.address = lookahead.address;
  }
};

// Three taps as a polynomial at `value`, given its square.
HWY_INLINE Vec evaluate(Vec first, Vec second, Vec third, Vec value, Vec square) {
  return hn::MulAdd(value, second, hn::MulAdd(square, third, first));
}

// Fills `out` with the weights of the points in row `row`, and says where each point's are.
template <int kPoints>
HWY_INLINE void transform_weights(const float* taps, int64_t size, int row, float* out,
                                  PointRow& job) {
  constexpr int64_t kOutStride = kChunk * kPanelWidth + kBlock;
  const auto store_pairs = [&](const Vec(&line)[kTaps], int64_t at) HWY_ATTR {
    LINNET_UNROLL
    for (int point = 2; point < kPoints; point += 2) {
      const float value = Line<kPoints>::kValues[point];
      const Vec even = add_scaled(line[0], value * value, line[2]);
      store(hn::MulAdd(splat(value), line[1], even), out + point * kOutStride + at);
      store(hn::NegMulAdd(splat(value), line[1], even), out + (point + 1) * kOutStride + at);
    }
  };
  for (int point = 0; point < kPoints; ++point) job.right[point] = out + point * kOutStride;
  if (row < 2) {
    // At 0 and at infinity, a polynomial is its first or its last coefficient.
    const float* in = taps + row * 2 * kTaps * size;
    job.right[0] = in;
    job.right[1] = in + 2 * size;
    for (int64_t at = 0; at < size; at += kLanes) {
      store_pairs({load(in + at), load(in + size + at), load(in + 2 * size + at)}, at);
    }
    return;
  }
  const Vec value = splat(Line<kPoints>::kValues[row]);
  const Vec square = hn::Mul(value, value);
  for (int64_t at = 0; at < size; at += kLanes) {
    Vec line[kTaps];
    LINNET_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) {
      const float* in = taps + tap * size + at;
      line[tap] =
          evaluate(load(in), load(in + kTaps * size), load(in + 2 * kTaps * size), value, square);
    }
    store(line[0], out + at);
    store(line[2], out + kOutStride + at);
    store_pairs(line, at);
  }
}

template <int kPoints>
void multiply_points(const WinogradBlock& block, const float* weights, int64_t columns) {
  alignas(64) std::array<float, kPoints*(kChunk * kPanelWidth + kBlock)> transformed;
  const Heights heights(block.tiles.size(), kTileRows);
  PointRow job = {.points = kPoints,
                  .left = block.staged,
                  .left_stride = block.staged_stride(),
                  .sums_stride = block.sums_stride(kPanelWidth)};
  for (int64_t channel = 0; channel < block.channels; channel += kChunk) {
    job.depth = std::min(kChunk, block.channels - channel);
    job.resumes = channel > 0;
    const int64_t size = job.depth * kPanelWidth;
    const int64_t steps = kPoints * kPoints * heights.count * (job.depth / kUnroll) *
                          std::max(kPanelWidth / kBlock, int64_t{1});
    const float* next = weights + kTaps * kTaps * size;
    job.lookahead = Lookahead::over(next, kTaps * kTaps * kChunk * kPanelWidth, steps);
    for (int row = 0; row < kPoints; ++row, job.left += kPoints * job.left_stride) {
      transform_weights<kPoints>(weights, size, row, transformed.data(), job);
      job.sums = block.sums + row * kPoints * job.sums_stride;
      for (int64_t tile = 0; tile < heights.count; ++tile) {
        TileRoutines<PointTile, kTileRows>::get(heights.of(tile), columns)(job,
                                                                           heights.before(tile));
      }
    }
    weights = next;
  }
}

// A row of a tile that hangs over the edge, or its last few columns.
HWY_NOINLINE void deliver_ragged(const Vec* pixels, int64_t live, const Sink& sink, int64_t first,
                                 int64_t column) {
  for (int64_t i = 0; i < live; ++i) {
    Vec pixel[1] = {pixels[i]};
    deliver(pixel, sink, first + i, 1, column, sink.columns - column);
  }
}

template <int kPoints>
HWY_INLINE void deliver_tile(const float* sums, const WinogradBlock& block, Corner corner,
                             const Sink& sink, int64_t column) {
  constexpr int kSide = kPoints - 2;
  const int64_t point_stride = block.sums_stride(kPanelWidth);
  Vec half_done[kSide][kPoints];
  for (int x = 0; x < kPoints; ++x) {
    Vec in[kPoints];
    Vec done[kSide];
    const float* point = sums + x * point_stride;
    LINNET_UNROLL
    for (Vec& sum : in) {
      sum = load(point);
      advance(point, kPoints * point_stride);
    }
    Line<kPoints>::output(in, done);
    LINNET_UNROLL
    for (int y = 0; y < kSide; ++y) half_done[y][x] = done[y];
  }
  const int64_t live = std::min<int64_t>(kSide, block.width - corner.x);
  const Vec bias = load(sink.bias + column);
  for (int64_t y = 0; y < std::min<int64_t>(kSide, block.rows.end - corner.y); ++y) {
    Vec pixels[kSide];
    Line<kPoints>::output(half_done[y], pixels);
    LINNET_UNROLL
    for (Vec& pixel : pixels) pixel = hn::Add(pixel, bias);
    const int64_t first = (corner.y + y - block.rows.begin) * block.width + corner.x;
    if (HWY_LIKELY(live == kSide && column + kLanes <= sink.columns)) {
      deliver(pixels, sink, first, 1, column, kLanes);
    } else {
      Vec copy[kSide];  // so that `pixels` can stay in registers
      std::copy_n(pixels, kSide, copy);
      deliver_ragged(copy, live, sink, first, column);
    }
  }
}

template <int kPoints>
void convolve(const Image& image, const Window& window, const WinogradBlock& block,
              const float* weights, const Sink& sink) {
  transform_inputs<kPoints>(image, window, block);
  const int64_t panel_size = kTaps * kTaps * block.channels * kPanelWidth;
  for (int64_t first = 0; first < sink.columns; first += kPanelWidth, weights += panel_size) {
    const int64_t columns = std::min(kPanelWidth, sink.columns - first);
    multiply_points<kPoints>(block, weights, columns);
    Corner corner(block, block.tiles.begin);
    for (int64_t tile = 0; tile < block.tiles.size(); ++tile, corner.advance(block)) {
      for (int64_t column = 0; column < columns; column += kLanes) {
        deliver_tile<kPoints>(block.sums + tile * kPanelWidth + column, block, corner, sink,
                              first + column);
      }
    }
  }
}

void winograd(const Image& image, const Window& window, const WinogradBlock& block,
              const float* weights, const Sink& sink) {
  (block.points == 4 ? convolve<4> : convolve<6>)(image, window, block, weights, sink);
}

}  // namespace

void add_winograd(KernelTable& table) { table.winograd = winograd; }

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
