#include <algorithm>

#include <ranges>

#include "ir/patch.h"
#include "passes/node_order.h"
#include "passes/passes.h"

namespace linnet::passes {
namespace {

// Whether each range of the reader's rows needs only a bounded range of the value's.
bool reads_nearby(const Node& reader, const Value& value) {
  for (size_t input = 0; input < reader.inputs.size(); ++input) {
    if (reader.inputs[input] != &value) continue;
    const Access batch = reader.access(input, 0);
    const Access rows = reader.access(input, kChainAxis);
    if (batch.kind != Access::Kind::kSame || batch.axis != 0) return false;
    if (rows.kind == Access::Kind::kWhole || rows.kind == Access::Kind::kPrefix) return false;
    if (rows.axis != static_cast<int>(kChainAxis)) return false;
    const bool may_broadcast = rows.kind == Access::Kind::kSame &&
                               value.shape[kChainAxis] != reader.output()->shape[kChainAxis];
    if (may_broadcast) return false;
  }
  return value.rank() == reader.output()->rank() && value.shape[0] == reader.output()->shape[0];
}

class Tiler {
 public:
  Tiler(Graph& graph, const FusionLimits& limits) : graph_(graph), limits_(limits), order_(graph) {}

  void run() {
    int chains = 0;
    for (Node* last : std::views::reverse(order_.nodes())) {
      if (!can_be_member(*last)) continue;
      const std::vector<Node*> members = gather(*last);
      if (members.size() < 2) continue;
      Patch patch(graph_, "tile", *last);
      // Where threads meet, both compute the rows that both need.
      for (const Node* member : std::span(members).first(members.size() - 1)) {
        patch.needs(*member, Preservation::kRepresentation);
        patch.needs(*member, Preservation::kRematerialization);
      }
      patch.chain(members, ++chains);
      patch.apply();
    }
  }

 private:
  bool can_be_member(const Node& node) const {
    // A single row, as in a signal that is laid out as an image, leaves nothing to take turns on.
    return node.chain == 0 && node.region != nullptr && limits_.runs_ranges(node) &&
           node.output()->shape[kChainAxis] != 1;
  }

  // The chain that ends with `last`, in the graph's order.
  std::vector<Node*> gather(Node& last) const {
    return order_.gather(last, [&](const Node& node, const std::vector<Node*>& members) {
      const Value& output = *node.output();
      return can_be_member(node) && !output.is_output && limits_.is_worth_tiling(output) &&
             std::ranges::all_of(output.users, [&](const Node* user) {
               return std::ranges::find(members.rbegin(), members.rend(), user) != members.rend() &&
                      reads_nearby(*user, output);
             });
    });
  }

  Graph& graph_;
  const FusionLimits& limits_;
  NodeOrder order_;
};

}  // namespace

void tile(Graph& graph, const FusionLimits& limits) { Tiler(graph, limits).run(); }

}  // namespace linnet::passes
