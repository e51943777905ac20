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
// A step of depth uses this many lines of a panel, which its tiles fetch between them.
constexpr int kLookaheads = kPanelWidth > kBlock ? 4 : 2;

// A slice of depth of one panel.
struct PanelJob {
  const RowProduct& product;
  Sink sink;
  int64_t rows_ahead = 0;  // how far on to fetch the Sink's memory
  bool resumes = false;
  const float* right = nullptr;
  int64_t column = 0;
  Lookahead lookahead;
};

struct PairedJob : PanelJob {
  PairedRows staged;
  int64_t depth = 0;
  const float* column_terms = nullptr;
};

// The last panel may end inside a vector.
HWY_NOINLINE void finish_ragged(const float* sums, const PanelJob& job, Range rows) {
  const Sink& sink = job.sink;
  for (int64_t row = rows.begin; row < rows.end; ++row, sums += kPanelWidth) {
    for (int64_t column = job.column; column < sink.columns; column += kLanes) {
      const int64_t count = sink.columns - column;
      const Vec start = job.resumes ? load_some(sink.data + row * sink.row_stride + column, count)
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
  const float* start = job.resumes ? sink.data + first_row * sink.row_stride : sink.bias;
  along_rows<kVectors>(tile.sums, start + job.column, job.resumes ? sink.row_stride : 0, kLanes,
                       [](Vec& sum, const float* in, int64_t)
                           HWY_ATTR { sum = hn::Add(sum, load(in)); });
  deliver_vectors<kVectors>(tile.sums, sink, first_row, 1, job.column, kLanes);
}

template <int kRows, int kVectors>
struct RowTile {
  static HWY_NOINLINE void run(PanelJob& job, int64_t first_row) {
    fetch_sink<kRows, kVectors>(job, first_row);
    Tile<kRows, kVectors> tile;
    tile.clear();
    multiply(job, first_row, tile);
    if (const float* factors = job.product.column_factors) {
      tile.each([&](Vec& sum, int, int column)
                    HWY_ATTR { sum = hn::Mul(sum, load(factors + job.column + column)); });
    }
    finish_tile(tile, job, first_row);
  }

  static HWY_INLINE void multiply(PanelJob& job, int64_t first_row, Tile<kRows, kVectors>& tile) {
    const RowProduct& product = job.product;
    const float* left[kRows];
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) left[row] = product.rows[first_row + row];
    const float* right = job.right;
    Lookahead lookahead = job.lookahead;
    for (const int64_t offset : product.runs) {
      int64_t at = offset;
      for (const int64_t last = offset + product.run_length - kUnroll; at <= last; at += kUnroll) {
        LINNET_UNROLL
        for (int step = 0; step < kUnroll; ++step, right += kPanelWidth) {
          if (step % (kUnroll / kLookaheads) == 0) lookahead.advance();
          tile.add_products([&](int row) { return left[row][at + step]; }, right);
        }
        asm("" : "+r"(at));  // or g++ keeps a running pointer for each row
      }
      for (; at < offset + product.run_length; ++at, right += kPanelWidth) {
        tile.add_products([&](int row) { return left[row][at]; }, right);
      }
    }
    job.lookahead.address = lookahead.address;
  }
};

// Fewer than for plain products, whose loads are not so near their limit.
constexpr int kPairedLookaheads = kPanelWidth > kBlock ? 4 : 1;

template <int kRows, int kVectors>
struct PairedTile {
  static HWY_NOINLINE void run(PairedJob& job, int64_t first_row) {
    fetch_sink<kRows, kVectors>(job, first_row);
    const float* row_terms = job.staged.terms + first_row;
    const float* column_terms = job.column_terms + job.column;
    Tile<kRows, kVectors> tile;
    tile.each([&](Vec& sum, int row, int column)
                  HWY_ATTR { sum = hn::Add(splat(row_terms[row]), load(column_terms + column)); });
    multiply(job, first_row, tile);
    const float* row_factors = job.staged.factors + first_row;
    const float* column_factors = job.product.column_factors + job.column;
    tile.each([&](Vec& sum, int row, int column) HWY_ATTR {
      sum = hn::Mul(hn::Mul(sum, load(column_factors + column)), splat(row_factors[row]));
    });
    finish_tile(tile, job, first_row);
  }

  static HWY_INLINE void multiply(PairedJob& job, int64_t first_row, Tile<kRows, kVectors>& tile) {
    int64_t depth = job.depth;
    const float* left = job.staged.elements + first_row * ((depth + kPairBlock - 1) & -kPairBlock);
    const float* right = job.right;
    const auto add_plain = [&](int64_t step) HWY_ATTR {
      tile.add_products([&](int row) { return left[row * kPairBlock + step]; },
                        right + step * kPanelWidth);
    };
    Lookahead lookahead = job.lookahead;
    for (; depth >= kPairBlock; depth -= kPairBlock) {
      for (const float* end = left + kLanes; left < end; left += 2, right += 2 * kPanelWidth) {
        LINNET_UNROLL
        for (int step = 0; step < 2; ++step) {
          LINNET_UNROLL
          for (int i = 0; i < kPairedLookaheads; ++i) lookahead.advance();
          add_plain(2 * kLanes + step);
          tile.add_paired_products(left + step, right + step * kPanelWidth);
          add_plain(3 * kLanes + step);
        }
      }
      left += kPairedRows * kPairBlock - kLanes;
      right += (kPairBlock - kLanes) * kPanelWidth;
    }
    for (int64_t step = 0; step < depth; ++step) add_plain(step);
    job.lookahead.address = lookahead.address;
  }
};

// Calls run_panel(tiles, next panel) for each band of tiles and each panel. Each tile looks ahead
// `steps` times.
template <typename RunPanel>
HWY_INLINE void walk_panels(PanelJob& job, int64_t tile_rows, int64_t steps,
                            const RunPanel& run_panel) {
  const RowProduct& product = job.product;
  const int64_t tiles = ceil_div(job.sink.rows.size(), tile_rows);
  const int64_t size = std::ssize(product.runs) * product.run_length * kPanelWidth;
  job.lookahead = Lookahead::over(product.right, product.fetches_weights ? size : 0, tiles * steps);
  job.rows_ahead = tile_rows * (product.band < tiles ? product.band : kTilesAhead);
  for (int64_t first = 0; first < tiles; first += product.band) {
    const float* panel = product.right;
    for (job.column = 0; job.column < job.sink.columns; job.column += kPanelWidth) {
      const bool is_last = job.column + kPanelWidth >= job.sink.columns;
      const float* next = is_last ? product.upcoming : panel + product.panel_stride;
      job.right = panel;
      run_panel(Range{first, std::min(first + product.band, tiles)},
                next != nullptr ? next : panel);
      panel += product.panel_stride;
    }
  }
}

void multiply_rows(const RowProduct& product, const Sink& sink) {
  using Routines = TileRoutines<RowTile, kPointerRows>;
  const Heights heights(sink.rows.size(), kPointerRows);
  const int64_t steps = std::ssize(product.runs) * (product.run_length / kUnroll) * kLookaheads;
  PanelJob job = {.product = product, .sink = sink, .resumes = product.resumes};
  walk_panels(job, kPointerRows, steps, [&](Range tiles, const float* next) {
    job.lookahead.address = reinterpret_cast<uintptr_t>(next);
    for (int64_t tile = tiles.begin; tile < tiles.end; ++tile) {
      Routines::get(heights.of(tile), sink.columns - job.column)(job, heights.before(tile));
    }
  });
}

// A panel goes through all the slices before the next one does, so the weights are read in order.
template <int kMaxRows>
void multiply_paired(const RowProduct& product, float* staged, const Balance& balance,
                     const Sink& sink) {
  using Routines = TileRoutines<PairedTile, kMaxRows>;
  const int64_t rows = sink.rows.size();
  const int64_t steps = product.run_length / kPairBlock * kLanes * kPairedLookaheads;
  const int64_t staged_size = PairedRows::size(rows, balance.slice);
  PairedJob job = {{product, sink}, {staged, rows}};

  walk_panels(job, kMaxRows, steps, [&](Range tiles, const float* next) {
    for (int64_t index = 0, left = product.run_length; left > 0; ++index, left -= job.depth) {
      job.depth = std::min(left, balance.slice);
      const bool is_last = job.depth == left;
      if (product.run_length > balance.slice) job.sink = is_last ? sink : sink.unfinished();
      job.resumes = product.resumes || index > 0;
      job.staged = {staged + index * staged_size, rows};
      job.column_terms = balance.column_terms + index * balance.stride;
      job.lookahead.address =
          reinterpret_cast<uintptr_t>(is_last ? next : job.right + job.depth * kPanelWidth);
      for (int64_t first = tiles.begin * kMaxRows; first < tiles.end * kMaxRows;
           first += kMaxRows) {
        Routines::get(std::min<int64_t>(kMaxRows, rows - first), sink.columns - job.column)(job,
                                                                                            first);
      }
      job.right += job.depth * kPanelWidth;
    }
  });
}

}  // namespace

void add_row_products(KernelTable& table) {
  table.pointer_rows = kPointerRows;
  table.multiply_rows = multiply_rows;
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  table.multiply_paired = multiply_paired<kPairedRows>;
#endif
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
