#include <algorithm>
#include <ranges>

#include "ir/patch.h"
#include "passes/passes.h"

namespace linnet::passes {

namespace {

void mark_used(const Dim& dim, const Symbols& symbols, std::vector<bool>& used) {
  std::vector<const Dim*> pending = {&dim};
  while (!pending.empty()) {
    const Dim* next = pending.back();
    pending.pop_back();
    next->for_each_symbol([&](SymbolId id) {
      if (!used[id] && symbols.definition(id) != nullptr) pending.push_back(symbols.definition(id));
      used[id] = true;
    });
  }
}

}  // namespace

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
    node->for_each_dim([&](const Dim& dim) { mark_used(dim, graph.symbols(), symbol_is_used); });
  }
  graph.sweep();
}

}  // namespace linnet::passes
