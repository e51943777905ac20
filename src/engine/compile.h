#pragma once

#include <memory>

#include "runtime/program.h"

namespace linnet {

// Runs the passes, in their order, as far as the backend wants them.
void optimize(Graph& graph, const Backend& backend);

std::shared_ptr<const Program> compile(Graph graph, const Backend& backend);

}  // namespace linnet
