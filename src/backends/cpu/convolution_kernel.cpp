#include <fmt/core.h>

#include <algorithm>

#include "backends/cpu/contraction.h"
#include "backends/cpu/lowering.h"
#include "backends/cpu/weighted_kernel.h"
#include "kernels/toom_cook_points.h"

namespace linnet::cpu {
namespace {

// A one-dimensional Conv or ConvTranspose, from its node.
struct Geometry {
  bool transposed = false;
  int64_t groups = 1;
  int64_t channels = 0;  // of one group, as are the columns
  int64_t columns = 0;
  int64_t size = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  int64_t padding = 0;

  Geometry(const OpDef& op, const Node& node)
      : transposed(op.name == "ConvTranspose"),
        groups(node.attributes.integer("group")),
        stride(node.attributes.integers("strides")[0]),
        dilation(node.attributes.integers("dilations")[0]),
        padding(node.attributes.dims("pads")[0].evaluate({})) {
    const Dims& weights = node.inputs[1]->shape;
    channels = weights[1].evaluate({});
    columns = weights[0].evaluate({}) / groups;
    size = weights[2].evaluate({});
    if (transposed) std::swap(channels, columns);
  }

  bool is_depthwise() const { return groups > 1 && channels == 1 && columns == 1; }

  // Transposed, output q * stride + phase - padding gathers from the inputs up to q.
  int64_t taps() const { return transposed ? ceil_div((size - 1) * dilation + 1, stride) : size; }

  int64_t phases() const { return transposed ? stride : 1; }
  int64_t source_shift() const { return transposed ? 1 - taps() : -padding; }
  int64_t output_shift() const { return transposed ? -padding : 0; }

  FilterShape filter_shape() const {
    FilterShape shape = transposed ? FilterShape{channels, columns, taps(), 1, 1, stride}
                                   : FilterShape{channels, columns, taps(), stride, dilation};
    // A few channels, as of raw audio, would leave each tap's block of depth mostly padding.
    const int64_t few = shape.stride == 1 ? kernels::kBlock / 4 : kernels::kBlock - 1;
    if (groups == 1 && shape.dilation == 1 && channels <= few) std::swap(shape.taps, shape.window);
    return shape;
  }

  TapWeights tap_weights(const float* weights, int64_t group, int64_t phase, int64_t tap) const {
    const float* first = weights + group * channels * columns * size;
    if (!transposed) return {first + tap, size, channels * size};
    const int64_t distance = phase + (taps() - 1 - tap) * stride;
    if (distance % dilation != 0 || distance / dilation >= size) return {};
    return {first + distance / dilation, columns * size, size};
  }
};

// What the two kinds of convolution share.
class ConvolutionBase : public WeightedKernel {
 public:
  ConvolutionBase(const Node& node, const kernels::KernelTable& table)
      : WeightedKernel(node, table), geometry_(*node.region->core, node) {
    if (!node.region->load.empty()) {
      const Term& load = node.region->load.back();
      load_ = activation_of(*load.op, load.attributes).value_or(kernels::Activation{});
    }
  }

 protected:
  kernels::Source source_of(const Frame& frame, int64_t batch, Range channels) const {
    const Operand& input = frame.inputs[0];
    const Shape& shape = input.tensor->shape;
    if (input.rows.empty()) return {.channels = channels.size()};
    const int64_t offset = (batch * shape[1] + input.rows.begin) * shape[2] + channels.begin;
    return {input.floats(offset), shape[2], input.rows, channels.size(), load_};
  }

  double defined_flops(const Frame& frame) const {
    const int64_t rows = geometry_.transposed ? frame.inputs[0].tensor->shape[1] : frame.rows();
    return 2.0 * static_cast<double>(frame.matrices() * rows) *
           static_cast<double>(frame.columns() * geometry_.channels * geometry_.size);
  }

  const Geometry& geometry() const { return geometry_; }

 private:
  Geometry geometry_;
  kernels::Activation load_;
};

class ConvolutionKernel : public ConvolutionBase {
 public:
  ConvolutionKernel(const Node& node, const kernels::KernelTable& table)
      : ConvolutionBase(node, table), filter_(geometry().filter_shape(), table, max_points(node)) {}

  void run(const KernelCall& call) const override {
    const Frame frame = frame_for(call);
    const Packed weights = packed_for(call);
    const int64_t jobs = frame.matrices() * geometry().groups;
    const Range wanted = call.portion != nullptr ? call.portion->rows : Range{0, frame.rows()};
    const RowPlan whole = plan_whole(frame.shape, call.pool);
    const Grid tiles = grid_of(whole, call.best_cut);
    const Range rows = {tiles.cut_before(wanted.begin), wanted.end};
    const Split split = Split::of(filter_, jobs, ceil_div(wanted.size(), phases()), call.pool);
    const RowPlan row_plan =
        filter_.plan_with(whole.points, steps_in(ceil_div(rows.size(), split.row_parts)));
    float* scratch = call.scratch.take<float>(row_plan.scratch_floats * call.pool.size()).data();
    call.pool.for_each(jobs * split.parts(), [&](int64_t task, int thread) {
      const int64_t job = task / split.parts();
      const int64_t part = task % split.parts();
      const Range tiled = rows.part(part / split.panel_parts, split.row_parts, tiles.size);
      run_part(frame, row_plan, weights, job / geometry().groups, job % geometry().groups,
               tiled.intersect(wanted), tiled.begin,
               Range{0, filter_.panels()}.part(part % split.panel_parts, split.panel_parts),
               scratch + thread * row_plan.scratch_floats);
    });
    if (call.events != nullptr) report(frame, row_plan, call.events->front());
  }

  bool takes_portions() const override { return true; }

  Grid grid(const Shape& output, int64_t best_cut, const ThreadPool& pool) const override {
    return grid_of(plan_whole(output, pool), best_cut);
  }

  int64_t preferred_rows() const override { return filter_.preferred_rows() * phases(); }

  int64_t ample_rows() const override { return filter_.ample_rows() * phases(); }

  RowPlan plan(int64_t rows) const override { return filter_.plan(steps_in(rows)); }

  int64_t granule(const RowPlan& plan) const override { return plan.granule * phases(); }
  int64_t first_granule_row() const override { return output_shift(); }

  void run_rows(const Frame& frame, const RowPlan& plan, int64_t batch, Range rows,
                float* scratch) const override {
    for (int64_t group = 0; group < geometry().groups; ++group) {
      run_part(frame, plan, packed(), batch, group, rows, rows.begin, {0, filter_.panels()},
               scratch);
    }
  }

  void report(const Frame& frame, const RowPlan& plan, TraceEvent& event) const override {
    event.kernel = filter_.is_narrow() ? "dot" : "direct";
    if (plan.points != 0) {
      const int64_t parts = filter_.parts(plan.points);
      event.kernel =
          fmt::format("{} F({},{})", Filter::is_fourier(plan.points) ? "fourier" : "toom-cook",
                      filter_.outputs(plan.points), filter_.part_taps(plan.points));
      if (parts > 1) event.kernel += fmt::format(" x{}", parts);
    }
    event.flops = defined_flops(frame);
    event.executed_flops = 2.0 * static_cast<double>(frame.matrices() * geometry().groups) *
                           filter_.multiply_adds(plan, ceil_div(frame.rows(), phases()));
  }

 private:
  // Up to six points round no worse than a direct sum, whose chains of additions are longer.
  int64_t max_points(const Node& node) const {
    constexpr int64_t kMaxExactPoints = 6;
    if (!allows_fast_algorithms(node)) return 0;
    // With a few channels there is little to save, and no sum to average the errors out.
    const bool is_shallow = geometry().channels < kernels::kBlock / 2;
    return node.exact || is_shallow ? kMaxExactPoints : kernels::kMaxToomPoints;
  }

  // A range that starts inside a step touches one more.
  int64_t steps_in(int64_t rows) const { return ceil_div(rows + phases() - 1, phases()); }

  RowPlan plan_whole(const Shape& output, const ThreadPool& pool) const {
    const int64_t rows = output[kChainAxis];
    const Split split =
        Split::of(filter_, output[0] * geometry().groups, ceil_div(rows, phases()), pool);
    return plan(ceil_div(rows, split.row_parts));
  }

  Grid grid_of(const RowPlan& whole, int64_t best_cut) const {
    return {granule(whole), Grid{phases(), output_shift()}.cut_after(best_cut)};
  }

  int64_t phases() const { return filter_.shape().phases; }
  int64_t output_shift() const { return geometry().output_shift(); }
  int64_t padded_columns() const { return filter_.panels_per_phase() * table().panel_width; }

  Layout layout() const override {
    const Geometry& g = geometry();
    return {g.groups * filter_.packed_size(), g.groups, g.columns, padded_columns()};
  }

  void pack_weights(const float* weights, float* packed) const override {
    const Geometry& g = geometry();
    std::vector<float> scratch(filter_.pack_scratch_size());
    for (int64_t group = 0; group < g.groups; ++group) {
      filter_.pack(
          table(), {0, filter_.panels()},
          [&](int64_t phase, int64_t tap) { return g.tap_weights(weights, group, phase, tap); },
          packed + group * filter_.packed_size(), scratch.data());
    }
  }

  void run_part(const Frame& frame, const RowPlan& plan, const Packed& weights, int64_t batch,
                int64_t group, Range rows, int64_t tiles_from, Range panels, float* scratch) const {
    const Geometry& g = geometry();
    const Contraction contraction = {
        .table = table(),
        .store = store(),
        .frame = frame,
        .filter = filter_,
        .plan = plan,
        .weights = weights.weights + group * filter_.packed_size(),
        .bias = weights.bias + group * padded_columns(),
        .source = source_of(frame, batch, {group * g.channels, (group + 1) * g.channels}),
        .source_shift = g.source_shift(),
        .output_shift = output_shift(),
        .corner = {batch, 0, group * g.columns},
        .rows = rows,
        .panels = panels,
        .lead = rows.begin - tiles_from};
    contraction.run(scratch);
  }

  Filter filter_;
};

class DepthwiseKernel : public ConvolutionBase {
 public:
  using ConvolutionBase::ConvolutionBase;

  void run(const KernelCall& call) const override {
    const Frame frame = frame_for(call);
    const Packed weights = packed_for(call);
    const double cost =
        2.0 * static_cast<double>(geometry().taps() + 2) / static_cast<double>(table().panel_width);
    for_row_blocks(frame, call.pool, cost,
                   [&](int64_t batch, Range rows) { run_part(frame, weights, batch, rows); });
    if (call.events != nullptr) report(frame, {}, call.events->front());
  }

  int64_t preferred_rows() const override { return 1; }
  RowPlan plan(int64_t /*rows*/) const override { return {}; }

  void run_rows(const Frame& frame, const RowPlan& /*plan*/, int64_t batch, Range rows,
                float* /*scratch*/) const override {
    run_part(frame, packed(), batch, rows);
  }

  void report(const Frame& frame, const RowPlan& /*plan*/, TraceEvent& event) const override {
    event.kernel = "depthwise";
    event.flops = event.executed_flops = defined_flops(frame);
  }

 private:
  Layout layout() const override {
    const Geometry& g = geometry();
    const int64_t padded = round_up(g.groups, kernels::kBlock);
    return {g.phases() * g.taps() * padded, 1, g.groups, padded};
  }

  void pack_weights(const float* weights, float* packed) const override {
    const Geometry& g = geometry();
    const int64_t padded = layout().padded;
    std::fill_n(packed, layout().weights, 0.0F);
    for (int64_t index = 0; index < g.phases() * g.taps(); ++index) {
      const float* first = g.tap_weights(weights, 0, index / g.taps(), index % g.taps()).data;
      if (first == nullptr) continue;
      table().copy_matrix(first, 1, g.size, 1, g.groups, packed + index * padded, padded);
    }
  }

  // Each phase of a transposed filter is a plain one, whose rows lie a stride apart.
  void run_part(const Frame& frame, const Packed& weights, int64_t batch, Range rows) const {
    const Geometry& g = geometry();
    const FilterShape shape = g.filter_shape();
    const int64_t phase_size = g.taps() * round_up(g.groups, kernels::kBlock);
    for (int64_t phase = 0; phase < shape.phases; ++phase) {
      const int64_t shift = g.output_shift() + phase;
      const Range steps = {ceil_div(rows.begin - shift, shape.phases),
                           ceil_div(rows.end - shift, shape.phases)};
      if (steps.empty()) continue;
      const Rectangle rectangle = {
          {batch, steps.begin * shape.phases + shift, 0}, steps.size(), g.groups, shape.phases};
      kernels::Sink sink = store().sink(frame, rectangle);
      sink.rows = steps;
      sink.bias = weights.bias;
      table().depthwise(source_of(frame, batch, {0, g.groups}),
                        weights.weights + phase * phase_size, shape.taps, shape.stride,
                        shape.dilation, g.source_shift(), sink);
      store().finish(table(), frame, rectangle);
    }
  }
};

}  // namespace

bool is_tuned_convolution(const Node& node) {
  if (!node.is("Conv") && !node.is("ConvTranspose")) return false;
  if (node.output()->rank() != 3 || node.attributes.integer("channels_last", 0) == 0) return false;
  const auto weights = node.inputs[1]->static_shape();
  if (!weights || weights->elements() == 0 || !node.attributes.dims("pads")[0].is_constant())
    return false;
  // Far beyond any real model, and small enough that no row number overflows.
  constexpr int64_t kMaxStep = 1 << 16;
  const Geometry geometry(*node.op, node);
  if (std::max({geometry.stride, geometry.dilation, std::abs(geometry.padding)}) > kMaxStep)
    return false;
  // Dilation and short kernels pack a transposed convolution's phases mostly with zeros.
  return !geometry.transposed || geometry.taps() * geometry.stride <= 16 * geometry.size;
}

// In a chain each thread reads all the weights, for each chunk. A wide layer does better by itself,
// where threads share them out, and it has too much arithmetic to wait on its activations.
bool is_light_convolution(const Node& region) {
  constexpr int64_t kWide = 64 << 10;  // weights for each tap
  const Geometry geometry(*region.region->core, region);
  return has_constant_weights(region) && geometry.channels * geometry.columns < kWide;
}

CompiledRows lower_convolution(const Node& region, const kernels::KernelTable& table,
                               Packer& weights) {
  if (Geometry(*region.region->core, region).is_depthwise()) {
    return with_weights(std::make_unique<DepthwiseKernel>(region, table), region, weights);
  }
  return with_weights(std::make_unique<ConvolutionKernel>(region, table), region, weights);
}

}  // namespace linnet::cpu
