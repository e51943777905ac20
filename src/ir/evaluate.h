// What can be known of a node's results at compile time.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace linnet {

// Sets the output's symbolic contents, where those of the inputs decide them.
void propagate_contents(Node& node, const Symbols& symbols);

// The outputs, if they are the same in every run and not much larger than the inputs.
std::optional<std::vector<Tensor>> fold(const Node& node, const Symbols& symbols);

}  // namespace linnet
