#include "backends/cpu/weighted_kernel.h"

namespace linnet::cpu {

void WeightedKernel::pack_once(const Node& region, Arena& arena) {
  const Constant& weights = *region.inputs[1]->constant;
  const Value* bias = region.inputs[2];
  const Tensor bias_elements = bias != nullptr ? bias->constant->load() : Tensor();
  packed_ = pack(reinterpret_cast<const float*>(weights.bytes()), bias_elements.as<float>(), arena);
  weights.release_pages();
}

WeightedKernel::Packed WeightedKernel::packed_for(const KernelCall& call) const {
  if (call.inputs[1] == nullptr) return packed_;
  return pack(call.inputs[1]->as<float>(),
              call.inputs[2] != nullptr ? call.inputs[2]->as<float>() : nullptr, call.scratch);
}

const float* WeightedKernel::pad_bias(const float* bias, int64_t runs, int64_t count,
                                      int64_t padded, Arena& arena) {
  float* result = arena.make<float>(runs * padded).data();
  for (int64_t run = 0; bias != nullptr && run < runs; ++run) {
    std::copy_n(bias + run * count, count, result + run * padded);
  }
  return result;
}

bool has_constant_weights(const Node& convolution) {
  return convolution.inputs[1]->constant &&
         (!convolution.has_input(2) || convolution.inputs[2]->constant);
}

CompiledRows with_weights(std::unique_ptr<WeightedKernel> kernel, const Node& region,
                          Arena& arena) {
  std::vector<const Value*> inputs(region.inputs.begin(), region.inputs.end());
  if (has_constant_weights(region)) {
    kernel->pack_once(region, arena);
    inputs[1] = inputs[2] = nullptr;
  }
  return {std::move(kernel), std::move(inputs)};
}

}  // namespace linnet::cpu
