#pragma once

#include <memory>

#include "runtime/backend.h"

namespace linnet {

// The oracle: the unoptimised graph, on each operator's plain loop, on one thread.
std::unique_ptr<Backend> make_reference_backend();

}  // namespace linnet
