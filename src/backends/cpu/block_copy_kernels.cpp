// Concat and Gather, for any element type, with the copying shared between threads.
#include <algorithm>
#include <atomic>
#include <memory>

#include "backends/cpu/axis_kernels.h"
#include "backends/cpu/pieces.h"
#include "base/strided.h"
#include "ir/region.h"
#include "ops/common/elements.h"
#include "ops/common/indices.h"
#include "runtime/weight_recorder.h"

namespace linnet::cpu {
namespace {

double cycles_to_copy(const TensorView& tensor) {
  constexpr double kCyclesPerByte = 0.1;
  return kCyclesPerByte * static_cast<double>(tensor.byte_size());
}

class ConcatKernel : public Kernel {
 public:
  explicit ConcatKernel(const Node& node) : axis_(node.attributes.integer("axis")) {}

  void run(const KernelCall& call) const override {
    constexpr int64_t kBlockElements = 8192;  // stays in cache until all the inputs are in it
    const TensorView& output = *call.outputs[0];
    const int64_t rows = output.shape.elements(0, axis_);
    const int64_t columns = output.elements() / rows;
    const double cycles = cycles_to_copy(output);
    if (columns > rows) {
      for_parts(call.pool, columns, cycles, [&](Range part, int) { copy(call, {0, rows}, part); });
    } else {
      const int64_t block = ceil_div(kBlockElements, columns);
      for_parts(call.pool, rows, cycles, [&](Range part, int /*thread*/) {
        for (int64_t row = part.begin; row < part.end; row += block) {
          copy(call, part.intersect({row, row + block}), {0, columns});
        }
      });
    }
    if (call.events != nullptr) call.events->front().kernel = "concat";
  }

 private:
  // Part of the output, seen as a matrix whose columns begin at the joined axis.
  void copy(const KernelCall& call, Range rows, Range columns) const {
    const TensorView& output = *call.outputs[0];
    const size_t rank = output.shape.rank();
    const size_t size = size_of(output.dtype);
    const int64_t stride = output.shape.elements(axis_, rank);
    int64_t first = 0;
    for (const TensorView* input : call.inputs) {
      const int64_t width = input->shape.elements(axis_, rank);
      const Range mine = columns.intersect({first, first + width});
      if (!mine.empty()) {
        copy_strided(size, {rows.size(), mine.size()},
                     input->bytes() + (rows.begin * width + mine.begin - first) * size, {width, 1},
                     output.bytes() + (rows.begin * stride + mine.begin) * size, {stride, 1});
      }
      first += width;
    }
  }

  size_t axis_;
};

std::span<const int64_t> positions_in(const KernelCall& call, int64_t length) {
  const Attributes none;
  return ops::load_positions({none, call.inputs, call.outputs, call.symbols, call.scratch},
                             *call.inputs[1], length);
}

class GatherKernel : public Kernel {
 public:
  explicit GatherKernel(const Node& node) : axis_(node.attributes.integer("axis")) {}

  void run(const KernelCall& call) const override {
    const TensorView& data = *call.inputs[0];
    const TensorView& output = *call.outputs[0];
    const ops::AroundAxis around(data.shape, axis_);
    const std::span<const int64_t> positions = positions_in(call, around.length);
    const int64_t count = std::ssize(positions);
    const size_t block = around.inner * size_of(data.dtype);
    for_parts(call.pool, around.outer * count, cycles_to_copy(output), [&](Range part, int) {
      for (int64_t outer = part.begin / count; outer * count < part.end; ++outer) {
        const Range mine = part.intersect({outer * count, (outer + 1) * count});
        ops::gather_blocks(data.bytes() + outer * around.length * block,
                           positions.subspan(mine.begin - outer * count, mine.size()), block,
                           output.bytes() + mine.begin * block);
      }
    });
    if (call.events != nullptr) call.events->front().kernel = "gather";
  }

 private:
  size_t axis_;
};

// Takes the rows of a table from a file, at any alignment.
class LookupKernel : public Kernel {
 public:
  // Where a plain Gather might bring all of the table into memory, or a second copy of it.
  static bool suits(const Node& node) {
    constexpr size_t kLargeTable = 2 << 20;
    const Value& table = *node.inputs[0];
    if (!table.constant || node.attributes.integer("axis") != 0) return false;
    return !table.constant->is_aligned() || is_also_packed(table) ||
           table.constant->byte_size() >= kLargeTable;
  }

  LookupKernel(const Value& table, WeightStore& weights)
      : table_(weights.retain(table)), rows_(table_.bytes()), releases_(is_also_packed(table)) {
    const auto* file = dynamic_cast<const ElementsInFile*>(table_.deferred());
    if (file != nullptr && (releases_ || file->is_capped())) file_ = file;
  }

  void run(const KernelCall& call) const override {
    const Shape& shape = table_.shape();
    const size_t bytes = shape.elements(1, shape.rank()) * size_of(table_.dtype());
    const std::span<const int64_t> rows = positions_in(call, shape[0]);
    std::byte* target = call.outputs[0]->bytes();
    if (file_ != nullptr || releases_) {
      for (size_t index = 0; index < rows.size(); ++index) {
        read_frugally(rows[index] * bytes, {target + index * bytes, bytes});
      }
    } else {
      for_parts(call.pool, std::ssize(rows), cycles_to_copy(*call.outputs[0]),
                [&](Range part, int) {
                  ops::gather_blocks(rows_, rows.subspan(part.begin, part.size()), bytes,
                                     target + part.begin * bytes);
                });
    }
    if (call.events != nullptr) call.events->front().kernel = "lookup";
  }

 private:
  static bool is_also_packed(const Value& table) {
    return std::ranges::any_of(table.users, [](const Node* user) {
      const OpDef* core = user->region ? user->region->core : nullptr;
      return core != nullptr && core->name == "linnet.Linear";
    });
  }

  void read_frugally(size_t offset, std::span<std::byte> row) const {
    constexpr int64_t kRowsBetweenReleases = 32;  // each brings its neighbours in from the file
    if (file_ != nullptr) return file_->read(offset, row);
    std::copy_n(rows_ + offset, row.size(), row.data());
    if (++rows_read_ % kRowsBetweenReleases == 0) table_.release_pages();
  }

  Constant table_;
  const std::byte* rows_;
  bool releases_;
  const ElementsInFile* file_ = nullptr;
  mutable std::atomic<int64_t> rows_read_ = 0;
};

}  // namespace

std::optional<CompiledKernel> lower_block_copy(const Node& node, WeightStore& weights) {
  if (node.is("Gather") && LookupKernel::suits(node))
    return {{std::make_unique<LookupKernel>(*node.inputs[0], weights), {nullptr, node.inputs[1]}}};
  std::unique_ptr<const Kernel> kernel;
  if (node.is("Concat")) kernel = std::make_unique<ConcatKernel>(node);
  if (node.is("Gather")) kernel = std::make_unique<GatherKernel>(node);
  if (kernel == nullptr) return std::nullopt;
  return {{std::move(kernel), {node.inputs.begin(), node.inputs.end()}}};
}

}  // namespace linnet::cpu
