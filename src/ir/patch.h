#pragma once

#include <list>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "ir/builder.h"
#include "ir/region.h"

namespace linnet {

// The only way to edit a graph. A patch gathers new nodes and changes on the side, and apply()
// makes all of them or none. One that is dropped leaves no trace.
class Patch : public Builder {
 public:
  // New nodes go just before `anchor`, and take its name.
  Patch(Graph& graph, std::string rule, Node& anchor);

  // The patch is legal only if the node's profile has this class.
  void needs(const Node& node, Preservation preservation);

  // All that reads `old` will read `fresh`, which must have the same type and shape.
  void replace(Value* old, Value* fresh);

  // Removes a node that nothing reads. Others go by themselves when their last reader does, unless
  // they define symbols.
  void remove(Node& node);

  // A fused node whose output is like the anchor's.
  Value* add_region(Region region, Values inputs, Attributes attributes);

  // Moves these nodes, which end with the anchor and feed only each other, together as one chain.
  void chain(std::vector<Node*> members, int number);

  // Rewrites every Dim in the graph, once symbols have been found equal. Call it before replace().
  void substitute(std::function<Dim(SymbolId)> replacement);

  // Whether it was applied. The graph's list of rewrites records either outcome.
  bool apply();

 private:
  void place(std::list<Node>& nodes) override;
  void redirect(Value* old, Value* fresh);
  void remove_unread(std::vector<Node*> candidates);
  void apply_substitution();

  std::string rule_;
  Node& anchor_;
  std::string refusal_;
  EnumSet<Preservation> needed_;
  EnumSet<Preservation> lacking_;
  std::list<Node> added_;
  std::vector<std::pair<Value*, Value*>> replacements_;
  std::vector<Node*> removals_;
  std::vector<Node*> chain_members_;
  int chain_number_ = 0;
  std::function<Dim(SymbolId)> substitution_;
};

}  // namespace linnet
