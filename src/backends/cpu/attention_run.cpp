#include "backends/cpu/attention_run.h"

#include <utility>

#include "backends/cpu/parallel.h"
#include "base/strided.h"

namespace linnet::cpu {
namespace {

using kernels::Matrix;

// Each panel of queries goes through the keys once.
class PanelsRun {
 public:
  PanelsRun(const kernels::KernelTable& table, const KernelCall& call, const AttentionJob& job)
      : table_(table),
        call_(call),
        job_(job),
        shape_(job.shape),
        common_{.depth = job.depth,
                .width = job.width(),
                .length = job.length,
                .scale = job.scale,
                .window = job.window,
                .zero_masked_rows = job.zero_masked_rows,
                .output_stride = job.heads() * job.width()} {}

  void run() {
    if (job_.mask.data != nullptr) survey_mask();
    const int64_t jobs = shape_[0] * heads();
    const int64_t threads =
        useful_threads(call_.pool, job_.flops() / static_cast<double>(2 * table_.panel_width));
    // Several tasks for each thread, so that all finish at about the same time.
    const int64_t parts = threads == 1 ? 1 : std::min(ceil_div(4 * threads, jobs), panels());
    const int64_t tasks = threads == 1 ? 1 : jobs * parts;
    const int64_t each = scratch_size();
    float* scratch = call_.scratch.take<float>(each * (tasks > 1 ? call_.pool.size() : 1)).data();
    call_.pool.for_each(tasks, [&](int64_t task, int thread) {
      const Range mine = Range{0, jobs * parts}.part(task, tasks);
      for (int64_t index = mine.begin; index < mine.end; ++index) {
        run_head(index / parts / heads(), index / parts % heads(), index % parts, parts,
                 scratch + thread * each);
      }
    });
  }

 private:
  int64_t heads() const { return shape_[2]; }
  int64_t panels() const { return ceil_div(shape_[1], table_.panel_width); }
  int64_t key_blocks() const { return ceil_div(common_.length, kernels::kKeyBlock); }
  int64_t panel_size(int64_t panel) const {
    return std::min(table_.panel_width, shape_[1] - panel * table_.panel_width);
  }

  // The rows of one head lie among the other heads', where they fall in few sets of the caches.
  bool gathers_rows() const { return panels() > 2 || job_.keys.has_halves; }

  int64_t scratch_size() const {
    const int64_t copies = gathers_rows() ? common_.length * (common_.depth + common_.width) : 0;
    return kernels::attention_scratch_size(common_.depth, common_.width, table_.panel_width) +
           round_up(copies, kernels::kBlock);
  }

  // The mask's batch items, heads and panels that differ from each other.
  Shape distinct_panels() const {
    return {job_.mask.strides[0] != 0 ? shape_[0] : 1, job_.mask.strides[1] != 0 ? heads() : 1,
            job_.mask.strides[2] != 0 ? panels() : 1};
  }

  kernels::MaskEffect* effects_at(int64_t batch, int64_t head, int64_t panel) const {
    const Shape distinct = distinct_panels();
    const int64_t matrix = batch % distinct[0] * distinct[1] + head % distinct[1];
    return effects_ + (matrix * distinct[2] + panel % distinct[2]) * key_blocks();
  }

  void survey_mask() {
    const Shape distinct = distinct_panels();
    const Range all = {0, distinct.elements()};
    effects_ = call_.scratch.take<kernels::MaskEffect>(all.size() * key_blocks()).data();
    const int64_t tasks =
        useful_threads(call_.pool, 4 * static_cast<double>(all.size() * common_.length));
    call_.pool.for_each(tasks, [&](int64_t task, int /*thread*/) {
      const Range mine = all.part(task, tasks);
      for (int64_t flat = mine.begin; flat < mine.end; ++flat) {
        const Shape at = unravel(flat, distinct);
        table_.survey_mask(job_.mask.matrix(at[0], at[1], at[2] * table_.panel_width),
                           panel_size(at[2]), common_.length, effects_at(at[0], at[1], at[2]));
      }
    });
  }

  Matrix gathered(const Heads& heads, int64_t batch, int64_t head, int64_t columns,
                  float*& room) const {
    if (heads.has_halves) {
      for (int64_t row = 0; row < common_.length; ++row)
        table_.decoding.widen(heads.rows(batch, head, row).data, columns, room + row * columns);
      return {std::exchange(room, room + common_.length * columns), columns};
    }
    const Matrix matrix = heads.matrix(batch, head);
    if (!gathers_rows() || matrix.data == nullptr || matrix.row_stride == columns) return matrix;
    table_.copy_matrix(matrix.data, matrix.row_stride, matrix.column_stride, common_.length,
                       columns, room, columns);
    return {std::exchange(room, room + common_.length * columns), columns};
  }

  // Parts take turns at the panels, since later ones see more keys under a causal mask.
  void run_head(int64_t batch, int64_t head, int64_t part, int64_t parts, float* scratch) const {
    kernels::AttentionPanel work = common_;
    float* room =
        scratch + kernels::attention_scratch_size(work.depth, work.width, table_.panel_width);
    work.keys = gathered(job_.keys, batch, head / job_.group(), work.depth, room);
    work.values = gathered(job_.values, batch, head / job_.group(), work.width, room);
    for (int64_t panel = part; panel < panels(); panel += parts) {
      const int64_t first = panel * table_.panel_width;
      work.count = panel_size(panel);
      work.queries = job_.queries.matrix(batch, head, first);
      work.mask = job_.mask.matrix(batch, head, first);
      if (effects_ != nullptr) work.effects = effects_at(batch, head, panel);
      work.window = {common_.window.begin + first, common_.window.end + first};
      work.output = job_.output + ((batch * shape_[1] + first) * heads() + head) * work.width;
      table_.attend(work, scratch);
    }
  }

  const kernels::KernelTable& table_;
  const KernelCall& call_;
  const AttentionJob& job_;
  const Shape& shape_;  // [batch, queries, heads, width]
  kernels::AttentionPanel common_;
  kernels::MaskEffect* effects_ = nullptr;
};

}  // namespace

void run_attention(const kernels::KernelTable& table, const KernelCall& call, AttentionJob job) {
  const auto within_reach = [&](int64_t offset) {
    return std::clamp(offset, -job.shape[1], job.length);
  };
  job.window = {within_reach(job.window.begin), within_reach(job.window.end)};
  if (job.shape[1] == 1 && job.keys.strides[3] == 1 && job.values.strides[3] == 1) {
    attend_with_one_query(table, call, job);
  } else {
    PanelsRun(table, call, job).run();
  }
  if (call.events == nullptr) return;
  TraceEvent& event = call.events->front();
  event.kernel = "online softmax";
  event.flops = event.executed_flops = job.flops();
}

}  // namespace linnet::cpu
