#include <algorithm>

#include "passes/precision.h"
#include "passes/wide_values.h"

namespace linnet::passes {
namespace {

bool is_half(const Value* value) {
  return value != nullptr && (value->dtype == DType::kF16 || value->dtype == DType::kBF16);
}

bool only_moves(const Node& node) {
  return node.has(Structure::kReshape) || node.has(Structure::kView) ||
         node.has(Structure::kDataMovement);
}

// A cast up rounds nothing, so it may start from the unrounded value.
void skip_rounding(Graph& graph, Node& cast, WideValues& wide) {
  const DType to = cast.output()->dtype;
  if (!wide.has_wide_form(cast.inputs[0]) || (to != DType::kF32 && to != DType::kF64)) return;
  Patch patch(graph, "widen", cast);
  patch.needs(cast, Preservation::kRepresentation);
  patch.replace(cast.output(), cast_to(patch, wide.widened(patch, cast.inputs[0]), to));
  wide.apply(patch);
}

void widen(Graph& graph, Node& node, WideValues& wide) {
  // Their kernels read half-precision weights and caches.
  if (node.is("linnet.Linear") || node.is("linnet.CachedAttention")) return;
  // A table that is only gathered from, for one, is best left small.
  const auto has_wide_form = [&](const Value* input) { return wide.has_wide_form(input); };
  if (only_moves(node) && std::ranges::none_of(node.inputs, has_wide_form)) return;

  Patch patch(graph, "widen", node);
  if (!node.allows(Preservation::kRepresentation)) {
    patch.needs(node, Preservation::kRepresentation);
    patch.apply();
    return;
  }
  // Two halves that are equal might differ unrounded.
  const bool decides = std::ranges::none_of(
      node.outputs, [](const auto& output) { return is_float(output->dtype); });
  Values inputs = node.inputs;
  for (Value*& input : inputs) {
    if (!is_half(input)) continue;
    input = decides ? cast_to(patch, input, DType::kF32) : wide.widened(patch, input);
  }
  wide.rebuild(patch, node, inputs);
  wide.apply(patch);
}

}  // namespace

void widen_halves(Graph& graph) {
  WideValues wide;
  for (Node* node : graph.nodes()) {
    // Later shapes speak of a node's symbols, which a rebuilt one would not define.
    if (node->removed || !node->measured.empty() || std::ranges::none_of(node->inputs, is_half)) {
      continue;
    }
    if (node->is("Cast")) {
      skip_rounding(graph, *node, wide);
    } else {
      widen(graph, *node, wide);
    }
  }
  graph.sweep();
}

}  // namespace linnet::passes
