// From a Source to a Sink: around a product, or with a depthwise filter in between.
#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/staging.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

void stage(const Source& shared, int64_t first, int64_t step, int64_t count, float* staged,
           int64_t block_stride) {
  const Source source = shared;  // a copy, which no store can alias
  const int64_t depth = round_up(source.channels, kBlock);
  for (int64_t i = 0; i < count; ++i) {
    const int64_t row = first + i * step;
    const int64_t channels = source.rows.contains(row) ? source.channels : 0;
    const int64_t start = (row - source.rows.begin) * source.row_stride;
    float* block = staged + i * kBlock;
    for (int64_t base = 0; base < depth; base += kBlock, block += block_stride) {
      LINNET_UNROLL
      for (int64_t lane = 0; lane < kBlock; lane += kLanes) {
        const int64_t left = channels - base - lane;
        const Vec x = left > 0 ? load_some(source.data + start + base + lane, left) : zero();
        store(activate(x, source.activation), block + lane);
      }
    }
  }
}

void finish(const float* sums, Range rows, const Sink& shared) {
  const Sink sink = shared;
  const Range kept = rows.intersect(sink.rows);
  for (int64_t row = kept.begin; row < kept.end; ++row) {
    const float* sum = sums + (row - rows.begin) * kPanelWidth;
    for (int64_t column = 0; column < sink.columns; column += kLanes) {
      deliver(hn::Add(load(sum + column), load(sink.bias + column)), sink, row - sink.rows.begin,
              column, sink.columns - column);
    }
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
      Vec sum = load(sink.bias + column);
      for (int64_t tap = live.begin; tap < live.end; ++tap) {
        const int64_t offset = (first + tap * dilation - source.rows.begin) * source.row_stride;
        const Vec x = activate(load_some(source.data + offset + column, count), source.activation);
        sum = hn::MulAdd(x, load(weights + tap * tap_stride + column), sum);
      }
      deliver(sum, sink, row - sink.rows.begin, column, count);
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
