#pragma once

#include <span>

#include "kernels/kernels.h"

namespace linnet::cpu {

// Some panels of packed weights, and how to block a kernels::RowProduct with them for the caches.
struct RowFilter {
  static constexpr int64_t kMaxRows = 288;
  static constexpr int64_t kNoOffset = 0;

  const kernels::KernelTable& table;
  const float* weights = nullptr;
  int64_t panel_size = 0;
  int64_t columns = 0;
  int64_t run_length = 0;
  std::span<const int64_t> runs = {&kNoOffset, 1};

  // `rows` has a pointer for each of the sink's, of which there are kMaxRows at most.
  void apply(const float* const* rows, const kernels::Sink& sink) const;
};

inline Range columns_of(const kernels::KernelTable& table, Range panels, int64_t columns) {
  return Range{0, columns}.intersect(
      {panels.begin * table.panel_width, panels.end * table.panel_width});
}

}  // namespace linnet::cpu
