#include "backends/cpu/lowering.h"
#include "base/strided.h"

namespace linnet::cpu {
namespace {

class RowReductionKernel : public RegionKernel {
 public:
  RowReductionKernel(const Node& node, const kernels::KernelTable& table)
      : RegionKernel(node, table, false),
        softmax_(node.region->core->name == "Softmax"),
        centered_(node.region->core->name == "LayerNormalization"),
        epsilon_(node.attributes.real("epsilon", 0)) {}

  void run(const KernelCall& call) const override {
    constexpr double kCyclesPerElement = 0.7;
    constexpr int64_t kBlockElements = 4096;  // still in the L1 cache for the store expression
    Frame frame = frame_for(call);
    merge_axes_of(frame, 1, call.scratch);
    const int64_t block = ceil_div(kBlockElements, frame.columns());
    for_row_blocks(frame, call.pool, kCyclesPerElement, [&](int64_t matrix, Range rows) {
      for (int64_t row = rows.begin; row < rows.end; row += block) {
        run_block(frame, {corner_of(frame, matrix, row), std::min(block, rows.end - row),
                          frame.columns()});
      }
    });
    if (call.events != nullptr) call.events->front().kernel = softmax_ ? "softmax" : "normalize";
  }

 private:
  void run_block(const Frame& frame, const Rectangle& block) const {
    const int64_t offset = offset_of(block.corner, frame.strides);
    const float* source = frame.inputs[0].floats(offset);
    float* target = frame.output.floats(offset);
    if (softmax_) {
      table().softmax(source, block.rows, block.columns, target);
    } else {
      const bool shifted = centered_ && frame.inputs[2].tensor != nullptr;
      table().normalize(source, block.rows, block.columns, centered_, epsilon_,
                        frame.inputs[1].floats(0), shifted ? frame.inputs[2].floats(0) : nullptr,
                        target);
    }
    store().finish(table(), frame, block);
  }

  bool softmax_;
  bool centered_;
  float epsilon_;
};

}  // namespace

bool is_tuned_row_reduction(const Node& node) {
  if (!node.is("Softmax") && !node.is("LayerNormalization") && !node.is("RMSNormalization")) {
    return false;
  }
  const Dims& shape = node.output()->shape;
  return node.attributes.integer("axis") + 1 == std::ssize(shape) &&
         std::all_of(node.inputs.begin() + 1, node.inputs.end(), [&](const Value* parameter) {
           return parameter == nullptr || parameter->shape == Dims{shape.back()};
         });
}

CompiledKernel lower_row_reduction(const Node& region, const kernels::KernelTable& table) {
  return {std::make_unique<RowReductionKernel>(region, table),
          {region.inputs.begin(), region.inputs.end()}};
}

}  // namespace linnet::cpu
