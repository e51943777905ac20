// Concat and Gather, for any element type, with the copying shared between threads.
#include <algorithm>
#include <memory>

#include "backends/cpu/axis_kernels.h"
#include "backends/cpu/pieces.h"
#include "base/strided.h"
#include "ops/common/elements.h"
#include "ops/common/indices.h"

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

class GatherKernel : public Kernel {
 public:
  explicit GatherKernel(const Node& node) : axis_(node.attributes.integer("axis")) {}

  void run(const KernelCall& call) const override {
    const TensorView& data = *call.inputs[0];
    const TensorView& output = *call.outputs[0];
    const ops::AroundAxis around(data.shape, axis_);
    const Attributes none;
    const std::span<const int64_t> positions =
        ops::load_positions({none, call.inputs, call.outputs, call.symbols, call.scratch},
                            *call.inputs[1], around.length);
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

}  // namespace

std::optional<CompiledKernel> lower_block_copy(const Node& node) {
  std::unique_ptr<const Kernel> kernel;
  if (node.is("Concat")) kernel = std::make_unique<ConcatKernel>(node);
  if (node.is("Gather")) kernel = std::make_unique<GatherKernel>(node);
  if (kernel == nullptr) return std::nullopt;
  return {{std::move(kernel), {node.inputs.begin(), node.inputs.end()}}};
}

}  // namespace linnet::cpu
