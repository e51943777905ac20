#include "runtime/loop_kernel.h"

#include "ir/call.h"

namespace linnet {
namespace {

class LoopKernel : public Kernel {
 public:
  explicit LoopKernel(const Node& node) : op_(*node.op), attributes_(node.attributes) {}

  void run(const KernelCall& call) const override {
    op_.run(to_call(call));
    if (call.events != nullptr) call.events->front().kernel = "loop";
  }

  void measure(const KernelCall& call, std::span<int64_t> sizes) const override {
    op_.measure(to_call(call), sizes);
  }

 private:
  Call to_call(const KernelCall& call) const {
    return {attributes_, call.inputs, call.outputs, call.symbols, call.scratch, call.seed};
  }

  const OpDef& op_;
  Attributes attributes_;
};

}  // namespace

CompiledKernel compile_loop(const Node& node) {
  return {std::make_unique<LoopKernel>(node), {node.inputs.begin(), node.inputs.end()}};
}

}  // namespace linnet
