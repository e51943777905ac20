// Products that read their rows in place and finish in registers: matrix products and direct
// convolutions.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/row_products.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include "kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

constexpr int kUnroll = 4;
constexpr int64_t kTilesAhead = 3;
// Sums are set aside after this many steps of depth, since longer chains round worse.
constexpr int64_t kLongestChain = 256;
// A step of depth uses this many lines of a panel, which its tiles fetch between them.
constexpr int kLookaheads = kPanelWidth > kBlock ? 4 : 2;

struct PanelJob {
  const RowProduct& product;
  Sink sink;
  int64_t rows_ahead = 0;  // how far on to fetch the Sink's memory

  const float* right = nullptr;
  int64_t column = 0;
  Lookahead lookahead;
};

// The last panel may end inside a vector.
HWY_NOINLINE void finish_ragged(const float* sums, const PanelJob& job, Range rows) {
  const Sink& sink = job.sink;
  for (int64_t row = rows.begin; row < rows.end; ++row, sums += kPanelWidth) {
    for (int64_t column = job.column; column < sink.columns; column += kLanes) {
      const int64_t count = sink.columns - column;
      const Vec start = job.product.resumes
                            ? load_some(sink.data + row * sink.row_stride + column, count)
                            : load(sink.bias + column);
      Vec sum[1] = {hn::Add(load(sums + column - job.column), start)};
      deliver(sum, sink, row, 1, column, count);
    }
  }
}

// The rows that a later tile will add and write arrive while products are summed.
template <int kRows, int kVectors>
HWY_INLINE void fetch_sink(const PanelJob& job, int64_t first_row) {
  const auto fetch = [&](const float* data, int64_t stride) {
    data += (first_row + job.rows_ahead) * stride + job.column;
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row, advance(data, stride)) {
      LINNET_UNROLL
      for (int column = 0; column < kVectors * kLanes; column += kBlock)
        __builtin_prefetch(data + column);
    }
  };
  fetch(job.sink.data, job.sink.row_stride);
  LINNET_UNROLL
  for (const Sink::Operand& addend : job.sink.addends) {
    if (addend.row_stride != 0) fetch(addend.data, addend.row_stride);
  }
}

template <int kRows, int kVectors>
HWY_INLINE void finish_tile(Tile<kRows, kVectors>& tile, const PanelJob& job, int64_t first_row) {
  const Sink& sink = job.sink;
  if (HWY_UNLIKELY(job.column + kVectors * kLanes > sink.columns)) {
    std::array<float, kRows * kPanelWidth> sums;
    tile.store_to(sums.data());
    return finish_ragged(sums.data(), job, {first_row, first_row + kRows});
  }
  const float* start = job.product.resumes ? sink.data + first_row * sink.row_stride : sink.bias;
  along_rows<kVectors>(
      tile.sums, start + job.column, job.product.resumes ? sink.row_stride : 0, kLanes,
      [](Vec& sum, const float* in, int64_t) HWY_ATTR { sum = hn::Add(sum, load(in)); });
  deliver_vectors<kVectors>(tile.sums, sink, first_row, 1, job.column, kLanes);
}

template <int kRows, int kVectors>
struct RowTile {
  static HWY_NOINLINE void run(PanelJob& job, int64_t first_row) {
    fetch_sink<kRows, kVectors>(job, first_row);
    Tile<kRows, kVectors> tile;
    tile.clear();
    multiply(job, first_row, tile);
    finish_tile(tile, job, first_row);
  }

  static HWY_INLINE void multiply(PanelJob& job, int64_t first_row, Tile<kRows, kVectors>& tile) {
    const RowProduct& product = job.product;
    const float* left[kRows];
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) left[row] = product.rows[first_row + row];
    const float* right = job.right;
    Lookahead lookahead = job.lookahead;
    std::array<float, kRows * kPanelWidth> memory;
    float* earlier = memory.data();
    asm("" : "+r"(earlier));  // or g++ takes it for registers, and warns that they are unset
    bool has_earlier = false;
    int64_t summed = 0;
    const auto add_earlier = [&](Vec& sum, int row, int column) HWY_ATTR {
      sum = hn::Add(sum, load(&earlier[row * kPanelWidth + column]));
    };
    for (const int64_t offset : product.runs) {
      for (int64_t at = offset, rest = product.run_length; rest > 0; rest -= kLongestChain) {
        if (summed >= kLongestChain) {
          if (std::exchange(has_earlier, true)) tile.each(add_earlier);
          tile.store_to(earlier);
          tile.clear();
          summed = 0;
        }
        const int64_t end = at + std::min(rest, kLongestChain);
        summed += end - at;
        for (; kUnrollsDepth && at <= end - kUnroll; at += kUnroll) {
          if constexpr (kMultipliesByLane) {
            for (int line = 0; line < kLookaheads; ++line) lookahead.advance();
            tile.add_four_products([&](int row) { return left[row] + at; }, right);
            right += kUnroll * kPanelWidth;
          } else {
            LINNET_UNROLL
            for (int step = 0; step < kUnroll; ++step, right += kPanelWidth) {
              if (step % (kUnroll / kLookaheads) == 0) lookahead.advance();
              tile.add_products([&](int row) { return left[row][at + step]; }, right);
            }
          }
          asm("" : "+r"(at));  // or g++ keeps a running pointer for each row
        }
        LINNET_STEPS_OF_DEPTH
        for (; at < end; ++at, right += kPanelWidth) {
          tile.add_products([&](int row) { return left[row][at]; }, right);
        }
      }
    }
    if (has_earlier) tile.each(add_earlier);
    job.lookahead.address = lookahead.address;
  }
};

void multiply_rows(const RowProduct& product, const Sink& sink) {
  using Routines = TileRoutines<RowTile, kPointerRows>;
  const Heights heights(sink.rows.size(), kPointerRows);
  const int64_t runs = std::ssize(product.runs);
  const int64_t size = product.fetches_weights ? runs * product.run_length * kPanelWidth : 0;
  const int64_t steps = heights.count * runs * (product.run_length / kUnroll) * kLookaheads;
  PanelJob job = {
      .product = product,
      .sink = sink,
      .rows_ahead = kPointerRows * (product.band < heights.count ? product.band : kTilesAhead),
      .lookahead = Lookahead::over(product.right, size, steps)};
  for (int64_t first = 0; first < heights.count; first += product.band) {
    job.right = product.right;
    for (job.column = 0; job.column < sink.columns; job.column += kPanelWidth) {
      const bool is_last = job.column + kPanelWidth >= sink.columns;
      const float* next = is_last ? product.upcoming : job.right + product.panel_stride;
      job.lookahead.address = reinterpret_cast<uintptr_t>(next != nullptr ? next : job.right);
      for (int64_t tile = first; tile < std::min(first + product.band, heights.count); ++tile) {
        Routines::get(heights.of(tile), sink.columns - job.column)(job, heights.before(tile));
      }
      job.right += product.panel_stride;
    }
  }
}

}  // namespace

void add_row_products(KernelTable& table) {
  table.pointer_rows = kPointerRows;
  table.multiply_rows = multiply_rows;
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
