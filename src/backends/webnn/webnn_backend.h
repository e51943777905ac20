#pragma once

#include <memory>

#include "backends/webnn/host.h"
#include "runtime/backend.h"

namespace linnet {

// Gives WebNN all of a graph that depends on its inputs' elements, or throws ErrorCode::kHardware
// with the node that WebNN cannot take. `cpu` computes any output that depends on sizes alone.
std::unique_ptr<Backend> make_webnn_backend(std::shared_ptr<webnn::Host> host,
                                            std::unique_ptr<Backend> cpu);

}  // namespace linnet
