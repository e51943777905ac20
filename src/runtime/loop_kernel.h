#pragma once

#include "runtime/backend.h"

namespace linnet {

// Runs the operator's own plain loop.
CompiledKernel compile_loop(const Node& node);

}  // namespace linnet
