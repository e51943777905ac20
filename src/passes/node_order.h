#pragma once

#include <functional>
#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace linnet::passes {

// A graph's nodes as they were before a pass that gathers them into groups, last group first.
class NodeOrder {
 public:
  explicit NodeOrder(const Graph& graph);

  const std::vector<Node*>& nodes() const { return nodes_; }
  size_t position(const Node& node) const { return positions_.at(&node); }

  // Is asked about a member's producer, once all that read it have been decided.
  using Joins = std::function<bool(const Node& candidate, const std::vector<Node*>& members)>;

  // Grows a group backward from `last`, and returns it in the graph's order.
  std::vector<Node*> gather(Node& last, const Joins& joins) const;

 private:
  std::vector<Node*> nodes_;
  std::unordered_map<const Node*, size_t> positions_;
};

}  // namespace linnet::passes
