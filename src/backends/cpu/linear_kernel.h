// Linear, with weights in 16, 8 or 4 bits.
#pragma once

#include <optional>

#include "backends/cpu/linear_weights.h"

namespace linnet::cpu {

bool is_tuned_linear(const Node& node);

// Roughly its time with dense weights, against that in float32.
double linear_cost(const Node& region);

// Nothing if the weights are to be float32, or do not fit the storage that the node allows.
std::optional<CompiledKernel> lower_compact_linear(const Node& region, LinearWeights& weights,
                                                   const kernels::KernelTable& table,
                                                   Packer& packer);

}  // namespace linnet::cpu
