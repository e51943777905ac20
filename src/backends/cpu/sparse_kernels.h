// Products and convolutions whose constant weights are block-sparse. Each gives nothing if they are
// not, or if the dense kernel would be faster.
#pragma once

#include <optional>

#include "backends/cpu/linear_weights.h"

namespace linnet::cpu {

// A MatMul or a Linear, whose dense kernel takes `dense_cost` times as long as in float32.
std::optional<CompiledKernel> lower_sparse_product(const Node& region, LinearWeights& weights,
                                                   double dense_cost,
                                                   const kernels::KernelTable& table,
                                                   Packer& packer);

// `weights` is a copy of the Region's own. While the caller keeps it, a dense kernel that is packed
// in place of this one finds its elements still decoded.
std::optional<CompiledRows> lower_sparse_convolution(const Node& region, const Constant& weights,
                                                     const kernels::KernelTable& table,
                                                     Packer& packer);

}  // namespace linnet::cpu
