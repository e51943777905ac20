#include "passes/node_order.h"

#include <algorithm>
#include <map>

namespace linnet::passes {

NodeOrder::NodeOrder(const Graph& graph) : nodes_(graph.nodes()) {
  for (const Node* node : nodes_) positions_.emplace(node, positions_.size());
}

std::vector<Node*> NodeOrder::gather(Node& last, const Joins& joins) const {
  std::vector<Node*> members;
  std::map<size_t, Node*, std::greater<>> candidates = {{position(last), &last}};
  while (!candidates.empty()) {
    Node* node = candidates.extract(candidates.begin()).mapped();
    if (node != &last && !joins(*node, members)) continue;
    members.push_back(node);
    for (const Value* input : node->inputs) {
      if (input != nullptr && input->producer != nullptr) {
        candidates.emplace(position(*input->producer), input->producer);
      }
    }
  }
  std::ranges::reverse(members);
  return members;
}

}  // namespace linnet::passes
