// The kernels that work along any axis of a tensor, and so suit every layout.
#pragma once

#include <optional>

#include "kernels/kernels.h"
#include "runtime/backend.h"

namespace linnet::cpu {

// For a node outside any Region. Each gives nothing for a node that is not its kind.
std::optional<CompiledKernel> lower_reduction(const Node& node, const kernels::KernelTable& table);
std::optional<CompiledKernel> lower_arg_extreme(const Node& node,
                                                const kernels::KernelTable& table);
std::optional<CompiledKernel> lower_softmax(const Node& node, const kernels::KernelTable& table);
std::optional<CompiledKernel> lower_moments(const Node& node, const kernels::KernelTable& table);
std::optional<CompiledKernel> lower_resize(const Node& node, const kernels::KernelTable& table);
std::optional<CompiledKernel> lower_grid_sample(const Node& node,
                                                const kernels::KernelTable& table);
std::optional<CompiledKernel> lower_block_copy(const Node& node, WeightStore& weights);

// The first of those that applies, or else the node's plain loop.
CompiledKernel lower_unfused(const Node& node, const kernels::KernelTable& table,
                             WeightStore& weights);

// With the channels second or last. It is a Region's core.
bool is_tuned_group_normalization(const Node& node);
CompiledKernel lower_group_normalization(const Node& region, const kernels::KernelTable& table);

}  // namespace linnet::cpu
