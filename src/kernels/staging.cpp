// From a Source to a Sink: around a product, or with a depthwise filter in between.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/staging.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

// Rows that all exist, with a whole block of channels.
template <Activation::Kind kKind>
void stage_block(const float* in, int64_t stride, int64_t count, float slope, float* out) {
  for (int64_t i = 0; i < count; ++i, in += stride, out += kBlock) {
    LINNET_UNROLL
    for (int64_t lane = 0; lane < kBlock; lane += kLanes) {
      store(activate(load(in + lane), {kKind, slope}), out + lane);
    }
  }
}

// A window that hangs over an edge. Its zeros are there already.
void stage_edge(const Source& source, int64_t first, float* staged, int64_t block_stride) {
  const Range rows = source.rows.intersect({first, first + source.window});
  for (int64_t i = 0; i < rows.size() * source.channels; ++i) {
    const int64_t depth = (rows.begin - first) * source.channels + i;
    const Vec x = splat(source.data[(rows.begin - source.rows.begin) * source.channels + i]);
    staged[depth / kBlock * block_stride + depth % kBlock] =
        hn::GetLane(activate(x, source.activation));
  }
}

void stage(const Source& source, int64_t first, int64_t step, int64_t count, float* staged,
           int64_t block_stride) {
  using enum Activation::Kind;
  static constexpr std::array kStagers = {stage_block<kNone>, stage_block<kRelu>,
                                          stage_block<kLeakyRelu>};
  // Few enough rows that the source's lines are fetched nearly in order.
  constexpr int64_t kBand = 16;
  const Range live =
      Range{0, count}.intersect({ceil_div(source.rows.begin - first, step),
                                 ceil_div(source.rows.end - (source.window - 1) - first, step)});
  const int64_t stride = step * source.row_stride;
  const int64_t whole = source.window * source.channels / kBlock;
  const int64_t rest = source.window * source.channels % kBlock;
  for (int64_t block = 0; block < whole + (rest > 0 ? 1 : 0); ++block) {
    float* out = staged + block * block_stride;
    std::fill(out, out + std::min(live.begin, count) * kBlock, 0.0F);
    std::fill(out + std::min(live.end, count) * kBlock, out + count * kBlock, 0.0F);
  }
  for (int64_t row = 0; row < count && source.window > 1; ++row) {
    if (!live.contains(row))
      stage_edge(source, first + row * step, staged + row * kBlock, block_stride);
  }
  for (int64_t row = live.begin; row < live.end && source.channels > 0; row += kBand) {
    const int64_t rows = std::min(kBand, live.end - row);
    const float* in = source.data + (first + row * step - source.rows.begin) * source.row_stride;
    float* out = staged + row * kBlock;
    for (int64_t block = 0; block < whole; ++block, in += kBlock, out += block_stride) {
      kStagers[static_cast<size_t>(source.activation.kind)](in, stride, rows,
                                                            source.activation.slope, out);
    }
    for (int64_t i = 0; i < rows && rest > 0; ++i) {
      for (int64_t lane = 0; lane < kBlock; lane += kLanes) {
        const Vec x = lane < rest ? load_some(in + i * stride + lane, rest - lane) : zero();
        store(activate(x, source.activation), out + i * kBlock + lane);
      }
    }
  }
}

template <int kRows>
HWY_INLINE void finish_rows(const float* sums, const Sink& sink, int64_t row) {
  for (int64_t column = 0; column < sink.columns; column += kLanes) {
    const Vec bias = load(sink.bias + column);
    Vec rows[kRows];
    LINNET_UNROLL
    for (int i = 0; i < kRows; ++i) rows[i] = hn::Add(load(sums + i * kPanelWidth + column), bias);
    if (HWY_LIKELY(column + kLanes <= sink.columns)) {
      deliver(rows, sink, row, 1, column, kLanes);
    } else {
      deliver(rows, sink, row, 1, column, sink.columns - column);
    }
  }
}

void finish(const float* sums, Range rows, const Sink& sink) {
  constexpr int kRows = 8;
  const Range kept = rows.intersect(sink.rows);
  int64_t row = kept.begin;
  for (; row + kRows <= kept.end; row += kRows) {
    finish_rows<kRows>(sums + (row - rows.begin) * kPanelWidth, sink, row - sink.rows.begin);
  }
  for (; row < kept.end; ++row) {
    finish_rows<1>(sums + (row - rows.begin) * kPanelWidth, sink, row - sink.rows.begin);
  }
}

void depthwise(const Source& source, const float* weights, int64_t taps, int64_t stride,
               int64_t dilation, int64_t shift, const Sink& shared) {
  const Sink sink = shared;
  const int64_t tap_stride = round_up(source.channels, kBlock);
  for (int64_t row = sink.rows.begin; row < sink.rows.end; ++row) {
    const int64_t first = row * stride + shift;
    const Range live = Range{0, taps}.intersect({ceil_div(source.rows.begin - first, dilation),
                                                 ceil_div(source.rows.end - first, dilation)});
    for (int64_t column = 0; column < source.channels; column += kLanes) {
      const int64_t count = source.channels - column;
      Vec sum[1] = {load(sink.bias + column)};
      for (int64_t tap = live.begin; tap < live.end; ++tap) {
        const int64_t offset = (first + tap * dilation - source.rows.begin) * source.row_stride;
        const Vec x = activate(load_some(source.data + offset + column, count), source.activation);
        sum[0] = hn::MulAdd(x, load(weights + tap * tap_stride + column), sum[0]);
      }
      deliver(sum, sink, row - sink.rows.begin, 1, column, count);
    }
  }
}

}  // namespace

void add_staging(KernelTable& table) {
  table.stage = stage;
  table.finish = finish;
  table.depthwise = depthwise;
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
