#include "backends/cpu/row_filter.h"

#include <algorithm>

#include "backends/cpu/region_kernel.h"

namespace linnet::cpu {
namespace {

// Each panel reads all the rows, so a long depth is cut into slices that stay in the L2 cache.
int64_t slice_for(int64_t depth, int64_t longest, int64_t unit) {
  return round_up(ceil_div(depth, ceil_div(depth, longest)), unit);
}

}  // namespace

void RowFilter::apply(const float* const* rows, const kernels::Sink& sink) const {
  constexpr int64_t kSliceFloats = 56 << 10;
  constexpr int64_t kShortestSlice = 256;
  constexpr int64_t kSmallWeights = 32 << 10;  // floats
  constexpr int64_t kSmallBand = 4;
  if (sink.rows.empty() || columns == 0) return;
  const kernels::RowProduct whole = {rows, runs, run_length, weights, panel_size};
  kernels::RowProduct product = whole;
  // Small weights are cheap to read again, so a few rows go through all of them and are written in
  // order. Others are best read as seldom as can be.
  const bool stays_cached = ceil_div(columns, table.panel_width) * panel_size <= kSmallWeights;
  product.band = stays_cached ? kSmallBand : kMaxRows;
  product.fetches_weights = !stays_cached && sink.rows.size() > table.pointer_rows;
  if (balance == nullptr && runs.size() > 1) return table.multiply_rows(product, sink);

  const int64_t depth = std::ssize(runs) * run_length;
  const int64_t longest = std::max(kSliceFloats / sink.rows.size(), kShortestSlice);
  const int64_t length =
      balance != nullptr ? balance->slice : slice_for(depth, longest, kernels::kBlock);
  const kernels::Sink partial = {sink.data, sink.row_stride, sink.rows, sink.columns, sink.bias};
  for (int64_t index = 0; index * length < depth; ++index) {
    const Range slice = {index * length, std::min((index + 1) * length, depth)};
    const bool is_last = slice.end == depth;
    const int64_t offset = runs[0] + slice.begin;
    product.runs = {&offset, 1};
    product.run_length = slice.size();
    product.right = weights + slice.begin * table.panel_width;
    product.upcoming = is_last ? nullptr : weights + slice.end * table.panel_width;
    product.resumes = index > 0;
    if (balance == nullptr) {
      table.multiply_rows(product, is_last ? sink : partial);
      continue;
    }
    const kernels::PairedRows staged = {scratch + 2 * kMaxRows, scratch, scratch + kMaxRows};
    table.stage_paired(whole, sink.rows.size(), *balance, slice, staged);
    kernels::Balance part = *balance;
    part.column_factors += first_column;
    part.column_terms += index * part.stride + first_column;
    table.multiply_paired(product, staged, part, is_last ? sink : partial);
  }
}

const kernels::Balance* balance_for_pairing(const kernels::KernelTable& table, const Node& region,
                                            float* weights, int64_t panel_size, int64_t depth,
                                            int64_t columns, Arena& arena) {
  // With less, staging the rows and finishing the tiles cost what pairing saves.
  constexpr int64_t kMinDepth = 64;
  constexpr int64_t kMinColumns = 64;
  constexpr int64_t kLongestSlice = 256;
  if (!table.pairs_products || depth < kMinDepth || columns < kMinColumns || region.exact ||
      !allows_fast_algorithms(region)) {
    return nullptr;
  }
  kernels::Balance& balance = arena.make<kernels::Balance>(1)[0];
  balance = {depth, slice_for(depth, kLongestSlice, 2 * table.panel_width),
             round_up(columns, table.panel_width)};
  balance.depth_factors = arena.take<float>(depth).data();
  balance.column_factors = arena.take<float>(balance.stride).data();
  balance.column_terms = arena.take<float>(ceil_div(depth, balance.slice) * balance.stride).data();
  return table.balance_weights(weights, panel_size, columns, balance) ? &balance : nullptr;
}

int64_t paired_scratch_size(const kernels::Balance* balance) {
  return balance != nullptr ? RowFilter::kMaxRows * (balance->slice + 2) : 0;
}

void report_pairing(TraceEvent& event) {
  event.kernel = "paired " + event.kernel;
  event.executed_flops *= 0.75;
}

}  // namespace linnet::cpu
