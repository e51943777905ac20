// Attention in memory that is linear in the number of keys: each panel of queries goes through the
// keys once, and no matrix of scores is stored.
#include <array>

#include "backends/cpu/lowering.h"
#include "base/strided.h"

namespace linnet::cpu {
namespace {

using kernels::Matrix;

// [batch, heads, rows, columns], broadcast along any axis of size 1.
struct Heads {
  Heads() = default;
  explicit Heads(const ViewedInput& input)
      : data(input.data), strides(input.broadcast_strides(4, 0)) {}

  Matrix matrix(int64_t batch, int64_t head, int64_t first_row = 0) const {
    if (data == nullptr) return {};
    return {data + batch * strides[0] + head * strides[1] + first_row * strides[2], strides[2],
            strides[3]};
  }

  const float* data = nullptr;
  Shape strides = Shape::filled(4, 0);
};

// One run of the kernel.
class AttentionRun {
 public:
  AttentionRun(const kernels::KernelTable& table, const KernelCall& call,
               std::span<const std::optional<Region::View>> views,
               const kernels::AttentionPanel& settings)
      : table_(table), call_(call), shape_(call.outputs[0]->shape), common_(settings) {
    const auto input = [&](size_t index) {
      return ViewedInput(*call.inputs[index], views[index], call.symbols);
    };
    const ViewedInput keys = input(1);
    queries_ = Heads(input(0));
    keys_ = Heads(keys);
    values_ = Heads(input(2));
    if (call.inputs[3] != nullptr) mask_ = Heads(input(3));
    group_ = heads() / keys.shape[1];
    common_.length = keys.shape[2];
    common_.depth = keys.shape[3];
    common_.width = shape_[3];
    common_.output_stride = heads() * shape_[3];
    const auto within_reach = [&](int64_t offset) {
      return std::clamp(offset, -shape_[1], common_.length);
    };
    common_.window = {within_reach(settings.window.begin), within_reach(settings.window.end)};
  }

  double flops() const {
    return 2 * static_cast<double>(shape_.elements(0, 3)) *
           static_cast<double>(common_.length * (common_.depth + common_.width));
  }

  void run() {
    if (mask_.data != nullptr) survey_mask();
    const int64_t jobs = shape_[0] * heads();
    const int64_t threads =
        useful_threads(call_.pool, flops() / static_cast<double>(2 * table_.panel_width));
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
  bool gathers_rows() const { return panels() > 2; }

  int64_t scratch_size() const {
    const int64_t copies = gathers_rows() ? common_.length * (common_.depth + common_.width) : 0;
    return kernels::attention_scratch_size(common_.depth, common_.width, table_.panel_width) +
           round_up(copies, kernels::kBlock);
  }

  // The mask's batch items, heads and panels that differ from each other.
  Shape distinct_panels() const {
    return {mask_.strides[0] != 0 ? shape_[0] : 1, mask_.strides[1] != 0 ? heads() : 1,
            mask_.strides[2] != 0 ? panels() : 1};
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
        table_.survey_mask(mask_.matrix(at[0], at[1], at[2] * table_.panel_width),
                           panel_size(at[2]), common_.length, effects_at(at[0], at[1], at[2]));
      }
    });
  }

  Matrix gathered(Matrix matrix, int64_t columns, float*& room) const {
    if (!gathers_rows() || matrix.data == nullptr || matrix.row_stride == columns) return matrix;
    table_.copy_matrix(matrix.data, matrix.row_stride, matrix.column_stride, common_.length,
                       columns, room, columns);
    return {std::exchange(room, room + common_.length * columns), columns};
  }

  // Parts take turns at the panels, since later ones see more keys under a causal mask.
  void run_head(int64_t batch, int64_t head, int64_t part, int64_t parts, float* scratch) const {
    kernels::AttentionPanel job = common_;
    float* room =
        scratch + kernels::attention_scratch_size(job.depth, job.width, table_.panel_width);
    job.keys = gathered(keys_.matrix(batch, head / group_), job.depth, room);
    job.values = gathered(values_.matrix(batch, head / group_), job.width, room);
    for (int64_t panel = part; panel < panels(); panel += parts) {
      const int64_t first = panel * table_.panel_width;
      job.count = panel_size(panel);
      job.queries = queries_.matrix(batch, head, first);
      job.mask = mask_.matrix(batch, head, first);
      if (effects_ != nullptr) job.effects = effects_at(batch, head, panel);
      job.window = {common_.window.begin + first, common_.window.end + first};
      job.output = call_.outputs[0]->as<float>() +
                   ((batch * shape_[1] + first) * heads() + head) * job.width;
      table_.attend(job, scratch);
    }
  }

  const kernels::KernelTable& table_;
  const KernelCall& call_;
  const Shape& shape_;  // [batch, queries, heads, width]
  kernels::AttentionPanel common_;
  Heads queries_;
  Heads keys_;
  Heads values_;
  Heads mask_;
  int64_t group_ = 1;  // how many heads share their keys
  kernels::MaskEffect* effects_ = nullptr;
};

class AttentionKernel : public RegionKernel {
 public:
  AttentionKernel(const Node& node, const kernels::KernelTable& table)
      : RegionKernel(node, table, false),
        views_(node.region->core_inputs),
        window_(node.attributes.has("window") ? node.attributes.dims("window")
                                              : Dims{-kMaxElements, kMaxElements}),
        settings_{.scale = node.attributes.real("scale", 1),
                  .zero_masked_rows = node.attributes.integer("zero_masked_rows", 0) != 0} {}

  void run(const KernelCall& call) const override {
    kernels::AttentionPanel settings = settings_;
    settings.window = {window_[0].evaluate(call.symbols), window_[1].evaluate(call.symbols)};
    AttentionRun attention(table(), call, views_, settings);
    attention.run();
    if (store().has_rest()) {
      const Frame frame = frame_for(call);
      for_row_blocks(frame, call.pool, 1, [&](int64_t matrix, Range rows) {
        store().finish(table(), frame,
                       {corner_of(frame, matrix, rows.begin), rows.size(), frame.columns()});
      });
    }
    if (call.events == nullptr) return;
    TraceEvent& event = call.events->front();
    event.kernel = "online softmax";
    event.flops = event.executed_flops = attention.flops();
  }

 private:
  std::vector<std::optional<Region::View>> views_;
  Dims window_;
  kernels::AttentionPanel settings_;
};

}  // namespace

bool is_tuned_attention(const Node& node) {
  return node.is("ScaledDotProductAttention") && node.allows(Preservation::kRescaling) &&
         node.allows(Preservation::kSummaryState) && node.inputs[0]->shape.back() != 0;
}

CompiledKernel lower_attention(const Node& region, const kernels::KernelTable& table) {
  return {std::make_unique<AttentionKernel>(region, table),
          {region.inputs.begin(), region.inputs.end()}};
}

}  // namespace linnet::cpu
