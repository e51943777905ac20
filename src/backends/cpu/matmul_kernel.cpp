#include <array>

#include "backends/cpu/contraction.h"
#include "backends/cpu/linear_kernel.h"
#include "backends/cpu/lowering.h"
#include "backends/cpu/sharing.h"
#include "backends/cpu/sparse_kernels.h"
#include "base/strided.h"

namespace linnet::cpu {
namespace {

// One factor's matrices, broadcast over the output's.
struct Matrices {
  const float* data = nullptr;
  Shape strides;  // one for each axis of the output
  int64_t rows = 0;
  int64_t columns = 0;

  int64_t row_stride() const { return strides[strides.rank() - 2]; }
  int64_t column_stride() const { return strides.back(); }
};

Matrices matrices_of(const TensorView& tensor, const std::optional<Region::View>& view, size_t rank,
                     std::span<const int64_t> symbols) {
  const ViewedInput input(tensor, view, symbols);
  return {input.data, input.broadcast_strides(rank, 2), input.shape[input.shape.rank() - 2],
          input.shape.back()};
}

class MatMulKernel : public RegionKernel {
 public:
  MatMulKernel(const Node& node, const kernels::KernelTable& table)
      : RegionKernel(node, table, true),
        views_{node.region->core_inputs[0], node.region->core_inputs[1]} {}

  void pack_once(const Value& right, WeightStore& weights) {
    packed_ = static_cast<const float*>(weights.share(
        right, "matrix", [&] { return packed_copy(right.constant.value(), weights); }));
  }

  void pack_linear(LinearWeights& weights, Packer& packer) {
    const Filter whole({weights.depth(), weights.columns()}, table(), 0);
    // Each part packs as a filter of its own would, so the last must not be a narrow one.
    const int64_t parts = ceil_div(whole.panels(), 8);
    packed_ = packer.pack<float>(whole.packed_size(), [&](float* packed) {
      for (int64_t part = 0; part < parts; ++part) {
        const Range columns = Range{0, weights.columns()}.part(part, parts, table().panel_width);
        const Filter filter({weights.depth(), columns.size()}, table(), 0);
        pack(filter, {0, filter.panels()}, weights.read(columns),
             packed + columns.begin / table().panel_width * whole.panel_size());
      }
    });
  }

  void run(const KernelCall& call) const override {
    Run run = {frame_for(call)};
    const Frame& frame = run.frame;
    TensorView left = *call.inputs[0];
    // With one matrix of weights for them all, the left factor's matrices are just more rows.
    if (packed_ != nullptr && !views_[0]) {
      merge_axes_of(run.frame, 1, call.scratch);
      const int64_t depth = left.shape.back();
      left.shape = frame.shape;
      left.shape[frame.column_axis()] = depth;
    }
    run.left = matrices_of(left, views_[0], frame.shape.rank(), call.symbols);
    if (packed_ != nullptr && frame.rows() == 1 && frame.shape.rank() > 2) stack_single_rows(run);
    if (packed_ == nullptr) {
      run.right = matrices_of(*call.inputs[1], views_[1], frame.shape.rank(), call.symbols);
    }
    const Filter filter({run.left.columns, frame.columns()}, table(), 0);
    const Split split = Split::of(filter, frame.matrices(), frame.rows(), call.pool);
    const int64_t part_rows = ceil_div(frame.rows(), split.row_parts);
    run.plan = filter.plan(part_rows);
    run.zeros = call.scratch.make<float>(filter.panels() * table().panel_width).data();

    const int64_t tasks = frame.matrices() * split.parts();
    const auto workspaces = call.scratch.make<Workspace>(tasks > 1 ? call.pool.size() : 1);
    for (Workspace& workspace : workspaces) {
      const bool dense = run.left.column_stride() == 1;
      workspace = {
          call.scratch
              .take<float>(filter.is_narrow() || run.left.columns == 0 ? run.plan.scratch_floats
                                                                       : 0)
              .data(),
          call.scratch.take<float>(dense ? 0 : part_rows * run.left.columns).data(),
          call.scratch.take<float>(packed_ != nullptr ? 0 : filter.packed_size()).data()};
    }
    const bool cuts = packed_ != nullptr && filter.panels() >= Share::kUnits * split.panel_parts;
    const double cycles =
        cuts ? filter.cycles(run.plan, part_rows) / static_cast<double>(split.panel_parts) : 0;
    share_out(call.pool, call.scratch, tasks, cycles, [&](int64_t task, Share share, int thread) {
      const int64_t part = task % split.parts();
      run_part(
          run, filter, corner_of(frame, task / split.parts(), 0),
          Range{0, frame.rows()}.part(part / split.panel_parts, split.row_parts),
          share.of(Range{0, filter.panels()}.part(part % split.panel_parts, split.panel_parts)),
          workspaces[thread]);
    });

    if (call.events != nullptr) {
      TraceEvent& event = call.events->front();
      event.kernel = filter.is_narrow() ? "dot" : "gemm";
      event.flops = event.executed_flops =
          2 * filter.multiply_adds(run.plan, frame.matrices() * frame.rows());
    }
  }

 private:
  struct Run {
    Frame frame;
    Matrices left;
    Matrices right;
    RowPlan plan;
    const float* zeros = nullptr;
  };

  struct Workspace {
    float* scratch = nullptr;
    float* left = nullptr;  // for a left factor whose rows are not dense
    float* right = nullptr;
  };

  // Matrices of one row each, as in a recurrent layer's batch of one, become the rows of one.
  static void stack_single_rows(Run& run) {
    const size_t axis = run.frame.row_axis();
    const auto drop_axis = [&](Shape& entries) {
      Shape rest(std::span(entries.begin(), axis));
      rest.push_back(entries.back());
      entries = rest;
    };
    for (Shape* entries : {&run.frame.shape, &run.frame.strides, &run.left.strides})
      drop_axis(*entries);
    for (AxisMap::Layout& layout : run.frame.layouts) drop_axis(layout.strides);
    run.left.rows = run.frame.rows();
  }

  const float* packed_copy(const Constant& right, Packer& packer) const {
    const Shape& shape = right.shape();
    const Filter filter({shape[shape.rank() - 2], shape.back()}, table(), 0);
    return packer.pack<float>(filter.packed_size(), [&](float* packed) {
      pack(filter, {0, filter.panels()},
           {reinterpret_cast<const float*>(right.bytes()), shape.back(), 1}, packed);
      right.release_pages();
    });
  }

  void pack(const Filter& filter, Range panels, TapWeights weights, float* packed) const {
    filter.pack(table(), panels, [&](int64_t, int64_t) { return weights; }, packed, nullptr);
  }

  void run_part(const Run& run, const Filter& filter, const Shape& corner, Range rows, Range panels,
                const Workspace& workspace) const {
    const Matrices& left = run.left;
    const float* weights = packed_ != nullptr ? packed_ : workspace.right;
    kernels::Source source = {.rows = rows, .channels = left.columns};
    if (left.columns > 0) {
      source.data = left.data + offset_of(corner, left.strides) + rows.begin * left.row_stride();
      source.row_stride = left.row_stride();
      if (left.column_stride() != 1) {
        table().copy_matrix(source.data, left.row_stride(), left.column_stride(), rows.size(),
                            left.columns, workspace.left, left.columns);
        source.data = workspace.left;
        source.row_stride = left.columns;
      }
      if (packed_ == nullptr) {
        const Matrices& right = run.right;
        pack(filter, panels,
             {right.data + offset_of(corner, right.strides), right.row_stride(),
              right.column_stride()},
             workspace.right);
      }
    }
    const Contraction contraction = {.table = table(),
                                     .store = store(),
                                     .frame = run.frame,
                                     .filter = filter,
                                     .plan = run.plan,
                                     .weights = weights,
                                     .bias = run.zeros,
                                     .source = source,
                                     .corner = corner,
                                     .rows = rows,
                                     .panels = panels};
    contraction.run(workspace.scratch);
  }

  std::array<std::optional<Region::View>, 2> views_;
  const float* packed_ = nullptr;
};

CompiledKernel lower_linear(const Node& region, const kernels::KernelTable& table, Packer& packer) {
  LinearWeights weights(region);
  if (auto sparse = lower_sparse_product(region, weights, linear_cost(region), table, packer))
    return std::move(*sparse);
  if (auto compact = lower_compact_linear(region, weights, table, packer))
    return std::move(*compact);
  auto kernel = std::make_unique<MatMulKernel>(region, table);
  kernel->pack_linear(weights, packer);
  return {std::move(kernel), inputs_after_packing(region)};
}

}  // namespace

bool is_tuned_matmul(const Node& node) {
  return node.is("MatMul") && node.inputs[0]->rank() >= 2 && node.inputs[1]->rank() >= 2;
}

CompiledKernel lower_matmul(const Node& region, const kernels::KernelTable& table,
                            WeightStore& weights) {
  if (region.region->core->name == "linnet.Linear") return lower_linear(region, table, weights);
  auto kernel = std::make_unique<MatMulKernel>(region, table);
  std::vector<const Value*> inputs(region.inputs.begin(), region.inputs.end());
  const std::optional<Constant>& right = inputs[1]->constant;
  if (right && !region.region->core_inputs[1] && right->shape().elements() > 0 &&
      right->shape().elements(0, right->shape().rank() - 2) == 1) {
    std::optional<LinearWeights> matrix;  // keeps them decoded, for the dense kernel too
    if (right->shape().rank() == 2) {
      if (auto sparse = lower_sparse_product(region, matrix.emplace(region), 1, table, weights))
        return std::move(*sparse);
    }
    kernel->pack_once(*inputs[1], weights);
    inputs[1] = nullptr;
  }
  return {std::move(kernel), std::move(inputs)};
}

}  // namespace linnet::cpu
