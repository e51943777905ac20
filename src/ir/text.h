#pragma once

#include <string>

#include "ir/graph.h"

namespace linnet {

// The graph for people to read, a node on each line.
std::string to_text(const Graph& graph);

// What a node computes: "Conv", or "LeakyRelu+Conv+Add" for a fused one.
std::string op_summary(const Node& node);

}  // namespace linnet
