#pragma once

#include <span>

#include "base/arena.h"
#include "ir/graph.h"
#include "kernels/kernels.h"
#include "runtime/trace.h"

namespace linnet::cpu {

// Some panels of packed weights, and how to block a kernels::RowProduct with them for the caches.
struct RowFilter {
  static constexpr int64_t kMaxRows = 288;
  static constexpr int64_t kRowUnit = 24;  // a whole number of every kind of tile
  static constexpr int64_t kNoOffset = 0;

  const kernels::KernelTable& table;
  const float* weights = nullptr;
  int64_t panel_size = 0;
  int64_t columns = 0;
  int64_t run_length = 0;
  std::span<const int64_t> runs = {&kNoOffset, 1};

  const kernels::Balance* balance =
      nullptr;               // if the weights have been balanced, for paired products
  int64_t first_column = 0;  // among the balanced ones
  float* scratch = nullptr;  // with a balance: paired_scratch_size() floats

  // `rows` has a pointer for each of the sink's, of which there are kMaxRows at most.
  void apply(const float* const* rows, const kernels::Sink& sink) const;

 private:
  kernels::RowProduct product_of(const float* const* rows, int64_t count) const;
  void apply_plain(const kernels::RowProduct& whole, const kernels::Sink& sink) const;
  void apply_paired(const kernels::RowProduct& whole, const kernels::Sink& sink) const;
};

// Balances packed weights in place, if paired products would be faster and may run. Null otherwise.
const kernels::Balance* balance_for_pairing(const kernels::KernelTable& table, const Node& region,
                                            float* weights, int64_t panel_size, int64_t depth,
                                            int64_t columns, Arena& arena);
int64_t paired_scratch_size(const kernels::Balance* balance);
void report_pairing(const kernels::Balance* balance, int64_t rows, TraceEvent& event);

inline Range columns_of(const kernels::KernelTable& table, Range panels, int64_t columns) {
  return Range{0, columns}.intersect(
      {panels.begin * table.panel_width, panels.end * table.panel_width});
}

}  // namespace linnet::cpu
