// Fusion stops at a reshape or a concatenation, so pointwise work moves to the other side of them,
// next to what computed its operand.
#include <algorithm>

#include "ir/patch.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace linnet::passes {
namespace {

bool is_single(const Value* value) { return product(value->shape) == 1; }

// Whether pointwise work on this value could join the node that computes it.
bool invites_fusion(const Value& value, const Node& reader, int budget = 4) {
  const Node* node = value.producer;
  if (node == nullptr || !value.only_feeds(reader) || budget == 0) return false;
  if (node->has(Structure::kReshape) || node->is("Concat")) {
    return std::ranges::all_of(node->inputs, [&](const Value* input) {
      return invites_fusion(*input, *node, budget - 1);
    });
  }
  return node->has(Structure::kPointwise) || node->has(Structure::kContraction) ||
         node->has(Structure::kView);
}

// `node` again, with `value` as its input number `side`, as early as it can go.
Value* apply_early(Patch& patch, const Node& node, size_t side, Value* value) {
  const Node* mover = value->producer;
  if (mover->is("Concat") || mover->has(Structure::kReshape)) {
    patch.needs(*mover, Preservation::kRepresentation);
    Values parts = mover->inputs;
    for (Value*& part : parts) part = apply_early(patch, node, side, part);
    return mover->is("Concat") ? patch.add("Concat", parts, mover->attributes)
                               : reshaped(patch, parts[0], value->shape);
  }
  Values inputs = node.inputs;
  for (Value*& input : inputs)
    input = input == node.inputs[side] ? value : reshaped(patch, input, {});
  return patch.add(node.op->name, inputs, node.attributes);
}

bool hoist_over_concat(Graph& graph, Node& node, size_t side) {
  Value* joined = node.inputs[side];
  const auto is_simple = [&](const Value* input) { return input == joined || is_single(input); };
  if (!produced_by(joined, "Concat") || !invites_fusion(*joined, node) ||
      !std::ranges::all_of(node.inputs, is_simple)) {
    return false;
  }
  Patch patch(graph, "move across Concat", node);
  patch.needs(node, Preservation::kRepresentation);
  patch.replace(node.output(), apply_early(patch, node, side, joined));
  return patch.apply();
}

// The shape in which an operand of a result shaped `from` serves one shaped `to`.
std::optional<Dims> shape_for(const Value& operand, const Dims& from, const Dims& to) {
  if (is_single(&operand)) return Dims();
  if (operand.shape == from) return to;
  const Dim& last = operand.shape.back();
  if (!to.empty() && last == to.back() && last == from.back() && last == product(operand.shape))
    return Dims{last};
  return std::nullopt;
}

bool hoist_over_reshape(Graph& graph, Node& node, size_t side) {
  const Value& value = *node.inputs[side];
  const Node* reshape = produced_by(&value, "Reshape");
  const auto is_pointwise = [](const Node* user) { return user->has(Structure::kPointwise); };
  if (reshape == nullptr || value.is_output || !std::ranges::all_of(value.users, is_pointwise))
    return false;
  const Node* source = reshape->inputs[0]->producer;
  if (source == nullptr || !(source->has(Structure::kContraction) || is_pointwise(source)) ||
      !std::ranges::all_of(source->output()->users, [&](const Node* user) {
        return user == reshape || is_pointwise(user);
      })) {
    return false;
  }
  Patch patch(graph, "move across Reshape", node);
  patch.needs(node, Preservation::kRepresentation);
  Values inputs = node.inputs;
  for (Value*& input : inputs) {
    const auto shape = shape_for(*input, value.shape, reshape->inputs[0]->shape);
    // Reshaping a view would store it.
    if (!shape || (input->producer != nullptr && input->producer->has(Structure::kView)))
      return false;
    input = reshaped(patch, input, *shape);
  }
  patch.replace(node.output(),
                reshaped(patch, patch.add(node.op->name, inputs, node.attributes), value.shape));
  return patch.apply();
}

}  // namespace

void hoist_pointwise(Graph& graph, const FusionLimits& limits) {
  for (Node* node : graph.nodes()) {
    if (node->removed || !node->has(Structure::kPointwise) || !limits.evaluates(*node)) continue;
    for (size_t side = 0; side < node->inputs.size(); ++side) {
      const Value& input = *node->inputs[side];
      if (input.shape != node->output()->shape || input.dtype != node->output()->dtype) continue;
      if (hoist_over_concat(graph, *node, side) || hoist_over_reshape(graph, *node, side)) break;
    }
  }
  graph.sweep();
}

}  // namespace linnet::passes
