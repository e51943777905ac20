#pragma once

#include "backends/nnapi/layer.h"

namespace linnet::nnapi {

// A kernel that runs the node's core on NNAPI, with a bias and a ReLU if it has them, and the rest
// of its Region on `host`. The inputs keep the node's positions. Throws as making a Layer does.
CompiledKernel compile_layer(const Node& node, const Target& target, const Backend& host,
                             WeightStore& weights);

}  // namespace linnet::nnapi
