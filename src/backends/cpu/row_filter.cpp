#include "backends/cpu/row_filter.h"

#include <algorithm>

namespace linnet::cpu {

void RowFilter::apply(const float* const* rows, const kernels::Sink& sink) const {
  if (sink.rows.empty() || columns == 0) return;
  kernels::RowProduct product = {rows, runs, run_length, weights, panel_size};

  // Small weights are cheap to read again, so a few rows go through all of them and are written in
  // order. Others are best read as seldom as can be.
  constexpr int64_t kSmallWeights = 8 << 10;  // floats
  constexpr int64_t kSmallBand = 4;
  const bool stays_cached = ceil_div(columns, table.panel_width) * panel_size <= kSmallWeights;
  product.band = stays_cached ? kSmallBand : kMaxRows;
  product.fetches_weights = !stays_cached && sink.rows.size() > table.pointer_rows;

  // Each panel reads all the rows, so a very long depth is cut into parts that stay cached.
  // Neighbouring windows of an image share most of their pixels, and stay there as they are.
  constexpr int64_t kPartFloats = 1 << 20;
  const int64_t longest = kPartFloats / sink.rows.size();
  const int64_t parts = runs.size() > 1 ? 1 : ceil_div(run_length, longest);
  if (parts == 1) return table.multiply_rows(product, sink);
  for (int64_t part = 0; part < parts; ++part) {
    const Range steps = Range{0, run_length}.part(part, parts, kernels::kBlock);
    const bool is_last = part + 1 == parts;
    const int64_t offset = runs[0] + steps.begin;
    product.runs = {&offset, 1};
    product.run_length = steps.size();
    product.right = weights + steps.begin * table.panel_width;
    product.upcoming = is_last ? nullptr : weights + steps.end * table.panel_width;
    product.resumes = part > 0;
    table.multiply_rows(product, is_last ? sink : sink.unfinished());
  }
}

}  // namespace linnet::cpu
