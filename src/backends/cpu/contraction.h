#pragma once

#include "backends/cpu/filter.h"

namespace linnet::cpu {

// A Filter applied to one matrix of the input, for some rows and panels of one of the output.
struct Contraction {
  const kernels::KernelTable& table;
  const StoreProgram& store;
  const Frame& frame;
  const Filter& filter;
  const RowPlan& plan;

  const float* weights = nullptr;  // packed
  const float* bias = nullptr;     // padded to whole panels
  kernels::Source source;
  int64_t source_shift = 0;  // added to the formula's input row
  int64_t output_shift = 0;  // and to its output row

  Shape corner;  // where the filter's column 0 is in row 0 of the output matrix
  Range rows;    // of the output
  Range panels;
  int64_t lead = 0;  // how many rows before them the first tile begins

  // `scratch` has plan.scratch_floats.
  void run(float* scratch) const;
};

// How to share `jobs` equal contractions among threads.
struct Split {
  int64_t row_parts = 1;
  int64_t panel_parts = 1;

  static Split of(const Filter& filter, int64_t jobs, int64_t rows, const ThreadPool& pool);
  int64_t parts() const { return row_parts * panel_parts; }
};

}  // namespace linnet::cpu
