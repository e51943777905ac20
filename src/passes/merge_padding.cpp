#include <algorithm>
#include <ranges>

#include "ir/patch.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace linnet::passes {
namespace {

// Whether it only adds zeros or removes positions, leaving rows that are worth following one by
// one.
bool is_stage(const Node& node) {
  constexpr int64_t kMinRow = 8;
  const bool crops =
      node.is("StridedSlice") &&
      std::ranges::all_of(node.attributes.dims("steps"), [](const Dim& step) { return step == 1; });
  if (!crops && zero_padding(node.output()) == nullptr) return false;
  const Value& output = *node.output();
  return is_float(output.dtype) && output.rank() > 0 &&
         output.shape.back().constant().value_or(kMinRow) >= kMinRow;
}

// The stages and reshapes that end with `last` and feed nothing else, first to last.
std::vector<const Node*> chain_ending_with(const Node& last) {
  std::vector<const Node*> chain = {&last};
  for (const Node* node = last.inputs[0]->producer; node != nullptr;
       node = node->inputs[0]->producer) {
    const bool fits = node->outputs.size() == 1 && (node->is("Reshape") || is_stage(*node));
    if (!fits || !node->output()->only_feeds(*chain.back())) break;
    chain.push_back(node);
  }
  while (!is_stage(*chain.back())) chain.pop_back();
  std::ranges::reverse(chain);
  return chain;
}

void merge_chain(Graph& graph, Node& last) {
  const std::vector<const Node*> chain = chain_ending_with(last);
  const auto count_of = [&](std::string_view op) {
    return std::ranges::count_if(chain, [&](const Node* node) { return node->is(op); });
  };
  // Anything less costs one pass already, and has an access range that streaming can use.
  if (count_of("Pad") < 2 || count_of("Reshape") == 0) return;

  Patch patch(graph, "merge padding", last);
  Dims ranks;
  Dims from;
  Dims to;
  Dims before;
  for (const Node* node : chain) {
    patch.needs(*node, Preservation::kRepresentation);
    if (node->is("Reshape")) continue;
    const size_t rank = node->output()->rank();
    ranks.emplace_back(static_cast<int64_t>(rank));
    for (size_t axis = 0; axis < rank; ++axis) {
      from.push_back(node->inputs[0]->shape[axis]);
      to.push_back(node->output()->shape[axis]);
      before.push_back(node->is("Pad") ? node->attributes.dims("pads")[axis]
                                       : -node->attributes.dims("starts")[axis]);
    }
  }
  patch.replace(last.output(), patch.add("PadChain", {chain.front()->inputs[0]},
                                         {{"ranks", ranks},
                                          {"from", from},
                                          {"to", to},
                                          {"before", before},
                                          {"shape", last.output()->shape}}));
  patch.apply();
}

}  // namespace

void merge_padding(Graph& graph) {
  const std::vector<Node*> nodes = graph.nodes();
  for (Node* node : std::views::reverse(nodes)) {
    if (!node->removed && node->outputs.size() == 1 && is_stage(*node)) merge_chain(graph, *node);
  }
  graph.sweep();
}

}  // namespace linnet::passes
