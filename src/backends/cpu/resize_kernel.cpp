// Resize, up to two neighbouring axes at a time. Each input row that is needed is resized once,
// and output rows are blends or copies of those. Where there are fewer output rows, they are
// blended first.
#include <algorithm>
#include <cstring>
#include <limits>
#include <memory>

#include "backends/cpu/axis_kernels.h"
#include "backends/cpu/pieces.h"
#include "ops/common/elements.h"
#include "ops/common/indices.h"
#include "ops/common/resampling.h"

namespace linnet::cpu {
namespace {

using ops::AxisTable;

// From [planes, rows, columns, width] to the same with other rows and columns. Either table is null
// if its axis stays, and that axis then has size 1.
struct Pass {
  Pass(const TensorView& from, const TensorView& to, const AxisTable* down, const AxisTable* across)
      : source(from), target(to), rows(down), columns(across) {
    const size_t first = (rows != nullptr ? rows : columns)->axis;
    const size_t last = (columns != nullptr ? columns : rows)->axis;
    planes = from.shape.elements(0, first);
    width = from.shape.elements(last + 1, from.shape.rank());
    if (rows != nullptr) {
      source_rows = from.shape[first];
      target_rows = rows->length;
    }
    source_row_size = width * (columns != nullptr ? from.shape[last] : 1);
    target_row_size = width * (columns != nullptr ? columns->length : 1);
  }

  // The input row, counted over all planes, that a tap of an output row reads.
  int64_t source_row(int64_t row, int64_t tap) const {
    if (rows == nullptr) return row;
    return row / target_rows * source_rows + rows->sources[tap * target_rows + row % target_rows];
  }

  template <typename Work>
  void for_rows(ThreadPool& pool, const Work& work) const {
    constexpr double kCyclesPerElement = 0.5;
    for_parts(pool, planes * target_rows,
              kCyclesPerElement * static_cast<double>(target.elements()), work);
  }

  const TensorView& source;
  const TensorView& target;
  const AxisTable* rows;
  const AxisTable* columns;
  int64_t planes = 1;
  int64_t width = 1;
  int64_t source_rows = 1;
  int64_t target_rows = 1;
  int64_t source_row_size = 1;
  int64_t target_row_size = 1;
};

void copy_nearest(const Pass& pass, ThreadPool& pool) {
  const size_t size = size_of(pass.source.dtype);
  const size_t row_bytes = pass.target_row_size * size;
  pass.for_rows(pool, [&](Range part, int /*thread*/) {
    int64_t previous = -1;
    for (int64_t row = part.begin; row < part.end; ++row) {
      const int64_t wanted = pass.source_row(row, 0);
      const std::byte* source = pass.source.bytes() + wanted * pass.source_row_size * size;
      std::byte* target = pass.target.bytes() + row * row_bytes;
      if (pass.columns == nullptr) {
        std::memcpy(target, source, row_bytes);
      } else if (wanted == previous) {
        std::memcpy(target, target - row_bytes, row_bytes);
      } else {
        ops::gather_blocks(source, pass.columns->sources, pass.width * size, target);
      }
      previous = wanted;
    }
  });
}

class Interpolation {
 public:
  Interpolation(const Pass& pass, const kernels::KernelTable& table, const KernelCall& call)
      : pass_(pass),
        table_(table),
        taps_(pass.rows != nullptr ? pass.rows->taps : 0),
        slots_(pass.columns != nullptr && pass.target_rows >= pass.source_rows
                   ? std::min(taps_, pass.source_rows)
                   : 0),
        workspaces_(call.scratch.make<Workspace>(call.pool.size())) {
    for (Workspace& workspace : workspaces_) {
      workspace = {call.scratch.take<float>(blends_first() ? pass.source_row_size : 0),
                   call.scratch.take<float>(slots_ * pass.target_row_size),
                   call.scratch.take<int64_t>(slots_), call.scratch.take<int32_t>(taps_),
                   call.scratch.take<float>(taps_)};
      std::ranges::fill(workspace.held, -1);
    }
    if (pass.columns == nullptr) return;
    const AxisTable& columns = *pass.columns;
    const std::span<int32_t> sources = call.scratch.take<int32_t>(std::ssize(columns.sources));
    const std::span<float> weights = call.scratch.take<float>(std::ssize(columns.weights));
    std::ranges::copy(columns.sources, sources.begin());
    std::ranges::copy(columns.weights, weights.begin());
    across_ = {sources.data(), weights.data(), columns.taps, columns.length, pass.width};
  }

  void write_row(int64_t row, int thread) const {
    float* target = pass_.target.as<float>() + row * pass_.target_row_size;
    if (pass_.rows == nullptr) return table_.resample(source_row(row), across_, target);
    const Workspace& workspace = workspaces_[thread];
    const int64_t first_row = row / pass_.target_rows * pass_.source_rows;
    const int64_t position = row % pass_.target_rows;
    for (int64_t tap = 0; tap < taps_; ++tap) {
      const int64_t entry = tap * pass_.target_rows + position;
      const int64_t source = pass_.rows->sources[entry];
      workspace.weights[tap] = static_cast<float>(pass_.rows->weights[entry]);
      workspace.sources[tap] =
          static_cast<int32_t>(slots_ > 0 ? hold(workspace, first_row + source) : source);
    }
    const kernels::Resampling down = {
        workspace.sources.data(), workspace.weights.data(), taps_, 1,
        blends_first() ? pass_.source_row_size : pass_.target_row_size};
    table_.resample(slots_ > 0 ? workspace.ring.data() : source_row(first_row), down,
                    blends_first() ? workspace.blend.data() : target);
    if (blends_first()) table_.resample(workspace.blend.data(), across_, target);
  }

 private:
  // One thread's. The taps of an output row are neighbours, so they never share a slot.
  struct Workspace {
    std::span<float> blend;   // [source_row_size]
    std::span<float> ring;    // [slot][target_row_size]
    std::span<int64_t> held;  // the input row in each slot
    std::span<int32_t> sources;
    std::span<float> weights;
  };

  bool blends_first() const {
    return pass_.columns != nullptr && pass_.target_rows < pass_.source_rows;
  }

  const float* source_row(int64_t row) const {
    return pass_.source.as<float>() + row * pass_.source_row_size;
  }

  // The slot that has an input row with its columns resized.
  int64_t hold(const Workspace& workspace, int64_t row) const {
    const int64_t slot = row % slots_;
    if (workspace.held[slot] != row) {
      table_.resample(source_row(row), across_, &workspace.ring[slot * pass_.target_row_size]);
      workspace.held[slot] = row;
    }
    return slot;
  }

  const Pass& pass_;
  const kernels::KernelTable& table_;
  int64_t taps_;
  int64_t slots_;
  std::span<Workspace> workspaces_;
  kernels::Resampling across_;
};

bool is_nearest(const Attributes& attributes) {
  return attributes.text("mode", "nearest") == "nearest";
}

class ResizeKernel : public Kernel {
 public:
  ResizeKernel(const Node& node, const kernels::KernelTable& table)
      : table_(table), op_(*node.op), attributes_(node.attributes) {}

  void run(const KernelCall& call) const override {
    const Call plain = {attributes_, call.inputs, call.outputs, call.symbols, call.scratch};
    // The routines count positions in 32 bits.
    const bool fits = call.inputs[0]->elements() <= std::numeric_limits<int32_t>::max();
    if (call.events != nullptr) call.events->front().kernel = fits ? "resize" : "loop";
    if (!fits) return op_.run(plain);
    const std::span<const AxisTable> tables = ops::resize_tables(plain);
    if (tables.empty()) return ops::copy_input(plain);

    TensorView source = *call.inputs[0];
    for (size_t left = tables.size(); left > 0;) {
      const AxisTable* columns = &tables[--left];
      const bool paired = left > 0 && tables[left - 1].axis + 1 == columns->axis;
      const AxisTable* rows = paired ? &tables[--left] : nullptr;
      Shape shape = source.shape;
      shape[columns->axis] = columns->length;
      if (paired) shape[rows->axis] = rows->length;
      shape.checked_elements();
      // A lone axis with wide positions is better taken as rows, which threads can share.
      if (!paired && shape.elements(columns->axis + 1, shape.rank()) >= kernels::kBlock) {
        std::swap(rows, columns);
      }
      const TensorView target =
          left == 0 ? *call.outputs[0] : ops::scratch_tensor(plain, source.dtype, shape);
      run_pass({source, target, rows, columns}, call);
      source = target;
    }
    ops::extrapolate(plain, tables);
  }

 private:
  void run_pass(const Pass& pass, const KernelCall& call) const {
    if (is_nearest(attributes_)) return copy_nearest(pass, call.pool);
    const Interpolation interpolation(pass, table_, call);
    pass.for_rows(call.pool, [&](Range part, int thread) {
      for (int64_t row = part.begin; row < part.end; ++row) interpolation.write_row(row, thread);
    });
  }

  kernels::KernelTable table_;
  const OpDef& op_;
  Attributes attributes_;
};

}  // namespace

std::optional<CompiledKernel> lower_resize(const Node& node, const kernels::KernelTable& table) {
  if (!node.is("Resize")) return std::nullopt;
  if (!is_nearest(node.attributes) && node.output()->dtype != DType::kF32) return std::nullopt;
  return {{std::make_unique<ResizeKernel>(node, table), {node.inputs.begin(), node.inputs.end()}}};
}

}  // namespace linnet::cpu
