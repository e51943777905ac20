#include "backends/cpu/lowering.h"

namespace linnet::cpu {
namespace {

class PointwiseKernel : public RowKernel {
 public:
  PointwiseKernel(const Node& node, const kernels::KernelTable& table)
      : RowKernel(node, table, false),
        cost_(static_cast<double>(node.region->store.size()) /
              static_cast<double>(table.panel_width) * 2) {}

  void run(const KernelCall& call) const override {
    Frame frame = frame_for(call);
    merge_axes_of(frame, 0, call.scratch);
    if (frame.matrices() * frame.rows() == 1) {
      run_one_row(frame, call.pool);
    } else {
      for_row_blocks(frame, call.pool, cost_, [&](int64_t matrix, Range rows) {
        store().finish(table(), frame,
                       {corner_of(frame, matrix, rows.begin), rows.size(), frame.columns()});
      });
    }
    if (call.events != nullptr) report(frame, {}, call.events->front());
  }

  int64_t preferred_rows() const override { return 1; }
  RowPlan plan(int64_t /*rows*/) const override { return {}; }

  void run_rows(const Frame& frame, const RowPlan& /*plan*/, int64_t batch, Range rows,
                float* /*scratch*/) const override {
    finish_rows(frame, batch, rows, {0, frame.columns()});
  }

  void report(const Frame& /*frame*/, const RowPlan& /*plan*/, TraceEvent& event) const override {
    event.kernel = "pointwise";
  }

 private:
  void run_one_row(const Frame& frame, ThreadPool& pool) const {
    const int64_t tasks = useful_threads(pool, cost_ * static_cast<double>(frame.columns()));
    pool.for_each(tasks, [&](int64_t task, int /*thread*/) {
      const Range columns = Range{0, frame.columns()}.part(task, tasks, kernels::kBlock);
      store().finish(table(), frame, {{0, columns.begin}, 1, columns.size()});
    });
  }

  double cost_;  // cycles for each element, at about one for each term and vector
};

}  // namespace

CompiledRows lower_pointwise(const Node& region, const kernels::KernelTable& table) {
  return {std::make_unique<PointwiseKernel>(region, table),
          {region.inputs.begin(), region.inputs.end()}};
}

}  // namespace linnet::cpu
