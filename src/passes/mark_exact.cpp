#include <ranges>

#include "passes/passes.h"

namespace linnet::passes {

void mark_exact(Graph& graph) {
  const std::vector<Node*> nodes = graph.nodes();
  for (Node* node : std::views::reverse(nodes)) {
    node->exact |= !node->measured.empty();
    if (!node->exact) continue;
    for (const Value* input : node->inputs) {
      if (input != nullptr && input->producer != nullptr) input->producer->exact = true;
    }
  }
}

}  // namespace linnet::passes
