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

  void pack_once(const Node& region, Arena& arena);

 protected:
  // `weights` may be misaligned, and `bias` null.
  virtual Packed pack(const float* weights, const float* bias, Arena& arena) const = 0;

  const Packed& packed() const { return packed_; }
  Packed packed_for(const KernelCall& call) const;

  // `runs` runs of `count` values, each padded with zeros to `padded`.
  static const float* pad_bias(const float* bias, int64_t runs, int64_t count, int64_t padded,
                               Arena& arena);

 private:
  Packed packed_;
};

bool has_constant_weights(const Node& convolution);

// Packs the weights now, if they are constant.
CompiledRows with_weights(std::unique_ptr<WeightedKernel> kernel, const Node& region, Arena& arena);

}  // namespace linnet::cpu
