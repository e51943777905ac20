#include "backends/cpu/weighted_kernel.h"

namespace linnet::cpu {

void WeightedKernel::pack_once(const Node& region, Packer& packer) {
  packed_.weights = packer.pack<float>(layout().weights, [&](float* packed) {
    const Constant weights = region.inputs[1]->constant.value();
    pack_weights(reinterpret_cast<const float*>(weights.bytes()), packed);
    weights.release_pages();
  });
  packed_.bias = packer.pack<float>(layout().runs * layout().padded, [&](float* packed) {
    const Value* bias = region.inputs[2];
    const Tensor elements = bias != nullptr ? bias->constant->load() : Tensor();
    pad_bias(elements.as<float>(), packed);
  });
}

WeightedKernel::Packed WeightedKernel::packed_for(const KernelCall& call) const {
  if (call.inputs[1] == nullptr) return packed_;
  float* weights = call.scratch.take<float>(layout().weights).data();
  float* bias = call.scratch.take<float>(layout().runs * layout().padded).data();
  pack_weights(call.inputs[1]->as<float>(), weights);
  pad_bias(call.inputs[2] != nullptr ? call.inputs[2]->as<float>() : nullptr, bias);
  return {weights, bias};
}

void WeightedKernel::pad_bias(const float* bias, float* packed) const {
  const Layout sizes = layout();
  std::fill_n(packed, sizes.runs * sizes.padded, 0.0F);
  for (int64_t run = 0; bias != nullptr && run < sizes.runs; ++run) {
    std::copy_n(bias + run * sizes.count, sizes.count, packed + run * sizes.padded);
  }
}

bool has_constant_weights(const Node& convolution) {
  return convolution.inputs[1]->constant &&
         (!convolution.has_input(2) || convolution.inputs[2]->constant);
}

CompiledRows with_weights(std::unique_ptr<WeightedKernel> kernel, const Node& region,
                          Packer& packer) {
  std::vector<const Value*> inputs(region.inputs.begin(), region.inputs.end());
  if (has_constant_weights(region)) {
    kernel->pack_once(region, packer);
    inputs[1] = inputs[2] = nullptr;
  }
  return {std::move(kernel), std::move(inputs)};
}

}  // namespace linnet::cpu
