#pragma once

#include <memory>

#include "backends/cpu/region_kernel.h"

namespace linnet::cpu {

// A convolution. Weights that are not constant are packed in each run.
class WeightedKernel : public RowKernel {
 public:
  struct Packed {
    const float* weights = nullptr;
    const float* bias = nullptr;
  };

  WeightedKernel(const Node& node, const kernels::KernelTable& table)
      : RowKernel(node, table, true) {}

  void pack_once(const Node& region, Packer& packer);

 protected:
  // In floats. The bias is `runs` runs of `count` values, each padded with zeros to `padded`.
  struct Layout {
    int64_t weights = 0;
    int64_t runs = 1;
    int64_t count = 0;
    int64_t padded = 0;
  };

  virtual Layout layout() const = 0;
  // `weights` may be misaligned.
  virtual void pack_weights(const float* weights, float* packed) const = 0;

  const Packed& packed() const { return packed_; }
  Packed packed_for(const KernelCall& call) const;

 private:
  void pad_bias(const float* bias, float* packed) const;  // `bias` may be null

  Packed packed_;
};

bool has_constant_weights(const Node& convolution);

// Packs the weights now, if they are constant.
CompiledRows with_weights(std::unique_ptr<WeightedKernel> kernel, const Node& region,
                          Packer& packer);

}  // namespace linnet::cpu
