// Linear, with weights in 16, 8 or 4 bits.
#pragma once

#include <optional>

#include "backends/cpu/linear_weights.h"

namespace linnet::cpu {

bool is_tuned_linear(const Node& node);

// Nothing if the weights are to be float32, or do not fit the storage that the node allows.
std::optional<CompiledKernel> lower_compact_linear(const Node& region,
                                                   const kernels::KernelTable& table,
                                                   Packer& packer);

}  // namespace linnet::cpu
