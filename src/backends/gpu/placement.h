// Decides which nodes run on the device: the split with the least estimated time, copies included.
#pragma once

#include <unordered_map>

#include "backends/gpu/lower/plan.h"

namespace linnet::gpu {

enum class Demand : uint8_t {
  kWhatPays,
  kProducts,  // every convolution, matrix product and attention, or else an error
  kAll,       // every node that has a kernel, for tests
};

// The nodes on the device. A reshape's plan is empty.
std::unordered_map<const Node*, Plan> place_nodes(const Graph& graph, const Target& target,
                                                  Demand demand);

}  // namespace linnet::gpu
