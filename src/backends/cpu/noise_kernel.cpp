#include "backends/cpu/lowering.h"

namespace linnet::cpu {
namespace {

class NoiseKernel : public Kernel {
 public:
  NoiseKernel(const Node& node, const kernels::KernelTable& table)
      : table_(table),
        stream_(node.attributes.integer("stream", 0)),
        mean_(node.attributes.real("mean", 0)),
        scale_(node.attributes.real("scale", 1)) {}

  void run(const KernelCall& call) const override {
    constexpr double kCyclesPerElement = 5;
    const TensorView& output = *call.outputs[0];
    const NoiseKey key = NoiseKey::of(call.seed, stream_);
    const Range all = {0, output.elements()};
    const int64_t tasks =
        useful_threads(call.pool, kCyclesPerElement * static_cast<double>(all.end));
    call.pool.for_each(tasks, [&](int64_t task, int /*thread*/) {
      const Range part = all.part(task, tasks, kernels::kBlock);
      table_.normal_noise(key, part, mean_, scale_, output.as<float>() + part.begin);
    });
    if (call.events != nullptr) call.events->front().kernel = "noise";
  }

 private:
  kernels::KernelTable table_;
  int64_t stream_;
  float mean_;
  float scale_;
};

}  // namespace

bool is_tuned_noise(const Node& node) {
  return node.is("RandomNormal") && node.output()->dtype == DType::kF32;
}

CompiledKernel lower_noise(const Node& node, const kernels::KernelTable& table) {
  return {std::make_unique<NoiseKernel>(node, table), {}};
}

}  // namespace linnet::cpu
