#pragma once

#include <algorithm>
#include <memory>

#include "backends/cpu/parallel.h"
#include "backends/cpu/store_program.h"
#include "runtime/backend.h"

namespace linnet::cpu {

// How a kernel goes about ranges of a given length.
struct RowPlan {
  int64_t granule = 1;     // the rows that a group of tiles covers
  int64_t block_rows = 0;  // the most that are staged at once
  int64_t points = 0;      // of Toom-Cook, or kFourierPoints; 0 for a direct product
  int64_t scratch_floats = 0;
};

// Whether the Region's core may take fewer products than its definition has.
bool allows_fast_algorithms(const Node& region);

// A core's input as its view shows it, or the tensor itself if there is no view.
struct ViewedInput {
  ViewedInput(const TensorView& tensor, const std::optional<Region::View>& view,
              std::span<const int64_t> symbols);

  const float* data = nullptr;
  Shape shape;
  Shape strides;

  // Strides over `rank` axes, and 0 along those of size 1 but the last `kept`.
  Shape broadcast_strides(size_t rank, size_t kept) const;
};

// A lowered Region.
class RegionKernel : public Kernel {
 public:
  RegionKernel(const Node& node, const kernels::KernelTable& table, bool core_has_sink)
      : table_(table), store_(node, core_has_sink) {}

  Frame frame_for(const KernelCall& call) const;

 protected:
  const kernels::KernelTable& table() const { return table_; }
  const StoreProgram& store() const { return store_; }

  // Joins axes of the output where every operand allows it, which makes fewer and larger pieces of
  // work. The last `kept` axes stay as they are.
  static void merge_axes_of(Frame& frame, size_t kept, Arena& scratch);

  // Does the rest of the store expression for these rows of kChainAxis, and these columns.
  void finish_rows(const Frame& frame, int64_t batch, Range rows, Range columns) const;

  // The index of the first element of one row, in matrix number `matrix` of the output.
  static Shape corner_of(const Frame& frame, int64_t matrix, int64_t row);

  // Calls work(matrix, rows) for all of the output, on as many threads as `cost` deserves: the
  // rough number of cycles for each element.
  template <typename Work>
  static void for_row_blocks(const Frame& frame, ThreadPool& pool, double cost, const Work& work) {
    const int64_t total = frame.matrices() * frame.rows();
    const int64_t tasks =
        std::min(total, useful_threads(pool, cost * static_cast<double>(frame.shape.elements())));
    pool.for_each(tasks, [&](int64_t task, int /*thread*/) {
      const Range mine = Range{0, total}.part(task, tasks);
      for (int64_t matrix = mine.begin / frame.rows(); matrix * frame.rows() < mine.end; ++matrix) {
        const int64_t base = matrix * frame.rows();
        work(matrix, Range{0, frame.rows()}.intersect({mine.begin - base, mine.end - base}));
      }
    });
  }

 private:
  kernels::KernelTable table_;
  StoreProgram store_;
};

// A Region that can compute any range of rows by itself, and so be part of a chain. Rows are the
// positions of kChainAxis: steps of time, or the rows of an image.
class RowKernel : public RegionKernel {
 public:
  using RegionKernel::RegionKernel;

  // The length of range below which it is noticeably less efficient.
  virtual int64_t preferred_rows() const = 0;
  // And that beyond which it gains nothing.
  virtual int64_t ample_rows() const { return preferred_rows(); }
  virtual RowPlan plan(int64_t rows) const = 0;

  // It wastes no work on ranges that are cut every granule() rows from first_granule_row().
  virtual int64_t granule(const RowPlan& /*plan*/) const { return 1; }
  virtual int64_t first_granule_row() const { return 0; }

  // On the calling thread. `rows` may be longer or shorter than was planned for.
  virtual void run_rows(const Frame& frame, const RowPlan& plan, int64_t batch, Range rows,
                        float* scratch) const = 0;

  // Names the kernel, and counts the flops for the whole output.
  virtual void report(const Frame& frame, const RowPlan& plan, TraceEvent& event) const = 0;
};

// A RowKernel, with what to pass it in each run, as in CompiledKernel.
struct CompiledRows {
  std::unique_ptr<const RowKernel> kernel;
  std::vector<const Value*> inputs;
};

}  // namespace linnet::cpu
