#include "backends/cpu/row_filter.h"

#include <algorithm>
#include <array>

#include "backends/cpu/region_kernel.h"

namespace linnet::cpu {
namespace {

// Each panel reads all the rows, so a long depth is cut into parts that stay in the L2 cache.
constexpr int64_t kPartFloats = 80 << 10;
constexpr int64_t kLongestSlice =
    kernels::kMaxPairedSlice;  // of a panel, which stays in the L1 cache

// With fewer, a product waits for its weights, and a plain one reads them in a better order.
constexpr int64_t kMinPairedRows = 32;

int64_t even_length(int64_t depth, int64_t longest, int64_t unit) {
  return round_up(ceil_div(depth, ceil_div(depth, longest)), unit);
}

// Calls multiply(product, steps, sink) for each part of the depth, which is some whole `unit`s.
template <typename Multiply>
void by_parts(const kernels::RowProduct& whole, const kernels::Sink& sink, int64_t unit,
              int64_t panel_width, const Multiply& multiply) {
  const int64_t depth = std::ssize(whole.runs) * whole.run_length;
  const int64_t longest = std::max(kPartFloats / sink.rows.size(), kLongestSlice) / unit * unit;
  const int64_t length = even_length(depth, longest, unit);
  for (int64_t first = 0; first < depth; first += length) {
    const Range steps = {first, std::min(first + length, depth)};
    const bool is_last = steps.end == depth;
    const int64_t offset = whole.runs[0] + first;
    kernels::RowProduct product = whole;
    product.runs = {&offset, 1};
    product.run_length = steps.size();
    product.right += first * panel_width;
    product.upcoming = is_last ? nullptr : whole.right + steps.end * panel_width;
    product.resumes = first > 0;
    multiply(product, steps, is_last ? sink : sink.unfinished());
  }
}

}  // namespace

kernels::RowProduct RowFilter::product_of(const float* const* rows, int64_t count) const {
  constexpr int64_t kSmallWeights = 8 << 10;  // floats
  constexpr int64_t kSmallBand = 4;
  kernels::RowProduct product = {rows, runs, run_length, weights, panel_size};
  // Small weights are cheap to read again, so a few rows go through all of them and are written in
  // order. Others are best read as seldom as can be.
  const bool stays_cached = ceil_div(columns, table.panel_width) * panel_size <= kSmallWeights;
  product.band = stays_cached ? kSmallBand : kMaxRows;
  product.fetches_weights = !stays_cached && count > table.pointer_rows;
  if (balance != nullptr) product.column_factors = balance->column_factors + first_column;
  return product;
}

void RowFilter::apply(const float* const* rows, const kernels::Sink& sink) const {
  const int64_t count = sink.rows.size();
  if (count <= 0 || columns == 0) return;
  kernels::RowProduct product = product_of(rows, count);
  if (balance == nullptr) return apply_plain(product, sink);
  if (count >= kMinPairedRows) return apply_paired(product, sink);

  table.stage_balanced(product, count, *balance, scratch);
  std::array<const float*, kMinPairedRows> staged;
  for (int64_t row = 0; row < count; ++row) staged[row] = scratch + row * balance->depth;
  product.rows = staged.data();
  product.runs = {&kNoOffset, 1};
  product.run_length = balance->depth;
  apply_plain(product, sink);
}

void RowFilter::apply_plain(const kernels::RowProduct& whole, const kernels::Sink& sink) const {
  // Neighbouring windows share most of their pixels, so those stay cached as they are.
  if (whole.runs.size() > 1) return table.multiply_rows(whole, sink);
  by_parts(whole, sink, kernels::kBlock, table.panel_width,
           [&](const kernels::RowProduct& product, Range, const kernels::Sink& target) {
             table.multiply_rows(product, target);
           });
}

void RowFilter::apply_paired(const kernels::RowProduct& whole, const kernels::Sink& sink) const {
  by_parts(whole, sink, balance->slice, table.panel_width,
           [&](const kernels::RowProduct& product, Range steps, const kernels::Sink& target) {
             table.stage_paired(whole, sink.rows.size(), *balance, steps, scratch);
             kernels::Balance part = *balance;
             part.column_terms += steps.begin / part.slice * part.stride + first_column;
             table.multiply_paired(product, scratch, part, target);
           });
}

const kernels::Balance* balance_for_pairing(const kernels::KernelTable& table, const Node& region,
                                            float* weights, int64_t panel_size, int64_t depth,
                                            int64_t columns, Arena& arena) {
  // With less, staging the rows and finishing the tiles cost what pairing saves.
  constexpr int64_t kMinDepth = 64;
  constexpr int64_t kMinColumns = 64;

  if (!table.pairs_products || depth < kMinDepth || columns < kMinColumns || region.exact ||
      !allows_fast_algorithms(region)) {
    return nullptr;
  }
  kernels::Balance& balance = arena.make<kernels::Balance>(1)[0];
  balance = {depth, even_length(depth, kLongestSlice, 2 * table.panel_width),
             round_up(columns, table.panel_width)};
  balance.depth_factors = arena.take<float>(depth).data();
  balance.column_factors = arena.take<float>(balance.stride).data();
  balance.column_terms = arena.take<float>(ceil_div(depth, balance.slice) * balance.stride).data();
  return table.balance_weights(weights, panel_size, columns, balance) ? &balance : nullptr;
}

int64_t paired_scratch_size(const kernels::Balance* balance) {
  if (balance == nullptr) return 0;
  // A part may have a slice too many, and a tile's worth of rows.
  const int64_t paired =
      2 * kPartFloats + kernels::PairedRows::size(RowFilter::kMaxRows, kLongestSlice);
  return round_up(std::max(paired, kMinPairedRows * balance->depth), kernels::kBlock);
}

void report_pairing(const kernels::Balance* balance, int64_t rows, TraceEvent& event) {
  if (balance == nullptr || rows < kMinPairedRows) return;
  event.kernel = "paired " + event.kernel;
  event.executed_flops *= 0.75;
}

}  // namespace linnet::cpu
