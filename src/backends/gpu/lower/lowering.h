// The plan for each kind of node. Each throws why it has none, as refuse() and exceed() do.
#pragma once

#include "backends/gpu/lower/plan.h"

namespace linnet::gpu {

Plan lower(const Node& node, const Target& target);

// Those behind lower(). They take a node or the core of a Region alike.
Plan lower_convolution(const Node& node, const Target& target);
Plan lower_direct_convolution(const Node& node, const Target& target);
Plan lower_pooling(const Node& node, const Target& target);
Plan lower_matmul(const Node& node, const Target& target);
Plan lower_linear(const Node& node, const Target& target);
Plan lower_attention(const Node& node, const Target& target);
Plan lower_cached_attention(const Node& node, const Target& target);
Plan lower_reduction(const Node& node, const Target& target);
Plan lower_softmax(const Node& node, const Target& target);
Plan lower_normalization(const Node& node, const Target& target);
Plan lower_concat(const Node& node, const Target& target);
Plan lower_pad(const Node& node, const Target& target);
Plan lower_pad_chain(const Node& node, const Target& target);
Plan lower_gather(const Node& node, const Target& target);
Plan lower_resize(const Node& node, const Target& target);
Plan lower_noise(const Node& node, const Target& target);

}  // namespace linnet::gpu
