#include <algorithm>
#include <ranges>

#include "ir/patch.h"
#include "passes/passes.h"

namespace linnet::passes {

void remove_dead_code(Graph& graph) {
  std::vector<bool> symbol_is_used(graph.symbols().size());
  const std::vector<Node*> nodes = graph.nodes();
  for (Node* node : std::views::reverse(nodes)) {
    if (node->removed) continue;
    const bool sizes_something =
        std::ranges::any_of(node->measured, [&](SymbolId id) { return symbol_is_used[id]; });
    if (node->is_unread() && !sizes_something) {
      Patch patch(graph, "remove dead code", *node);
      patch.remove(*node);
      patch.apply();
      continue;
    }
    node->for_each_dim([&](const Dim& dim) {
      dim.for_each_symbol([&](SymbolId id) { symbol_is_used[id] = true; });
    });
  }
  graph.sweep();
}

}  // namespace linnet::passes
