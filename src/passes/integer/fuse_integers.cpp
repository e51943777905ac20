#include "ops/common/integer_layers.h"
#include "passes/integer/ending.h"
#include "passes/integer/tables.h"
#include "passes/precision.h"
#include "passes/rewriting.h"

namespace linnet::passes {
namespace {

constexpr const char* kRule = "fuse integers";

// The layer that gives this value to one reader, if it has no input from `first_free` on.
const Node* open_layer(const Value& value, size_t first_free) {
  const Node* layer = value.producer;
  if (layer == nullptr || only_reader(value) == nullptr) return nullptr;
  const bool is_layer = layer->is("linnet.IntegerConv") || layer->is("linnet.IntegerMatMul");
  return is_layer && layer->inputs.size() <= first_free ? layer : nullptr;
}

bool extend_layer(Graph& graph, Node& node, const Node& layer, size_t position, Value* input,
                  const Attributes& attributes) {
  Patch patch(graph, kRule, node);
  patch.set_name(layer.name);
  patch.needs(layer, Preservation::kRepresentation);
  patch.needs(node, Preservation::kRepresentation);
  Values inputs = layer.inputs;
  inputs.resize(position);
  inputs.push_back(input);
  patch.replace(node.output(), patch.add(layer.op->name, inputs, attributes));
  return patch.apply();
}

bool fuse_residual(Graph& graph, Node& node) {
  if (!node.is("linnet.IntegerAdd") || node.inputs[0]->shape != node.inputs[1]->shape) return false;
  for (const size_t side : {0, 1}) {
    const Node* layer = open_layer(*node.inputs[side], ops::kResidualInput);
    // With a residual, a convolution of a signal would no longer stream.
    if (layer == nullptr || layer->inputs[ops::kWeightsInput]->rank() == 3) continue;
    Attributes attributes = layer->attributes;
    attributes.set("arithmetic", ops::to_attribute(ops::arithmetic_in(node.attributes)));
    attributes.set("residual_first", static_cast<int64_t>(side));
    return extend_layer(graph, node, *layer, ops::kResidualInput, node.inputs[1 - side],
                        attributes);
  }
  return false;
}

// Gives the Lookup that is left in its place.
Node& merge_lookups(Graph& graph, Node& node) {
  const Node* inner = produced_by(node.inputs[0], kLookup);
  if (inner == nullptr || only_reader(*node.inputs[0]) == nullptr) return node;
  Patch patch(graph, kRule, node);
  patch.needs(*inner, Preservation::kRepresentation);
  const Tensor table =
      composed(inner->inputs[1]->constant->load(), node.inputs[1]->constant->load());
  Value* merged = patch.add(kLookup, {inner->inputs[0], patch.constant(table)});
  patch.replace(node.output(), merged);
  return patch.apply() ? *merged->producer : node;
}

bool restate_as_dequantize(Graph& graph, Node& node) {
  const Coded coded = {node.inputs[0], node.inputs[1]->constant->load()};
  const std::optional<Affine> affine = coded.affine();
  if (!affine) return false;
  Patch patch(graph, kRule, node);
  patch.replace(node.output(), patch.add("linnet.Dequantize", {coded.codes},
                                         {{"scale", affine->scale}, {"input_zero", affine->zero}}));
  return patch.apply();
}

void fuse_lookup(Graph& graph, Node& node) {
  if (restate_as_dequantize(graph, node)) return;
  Node& lookup = merge_lookups(graph, node);
  if (lookup.output()->dtype != DType::kU8) return;
  if (const Node* layer = open_layer(*lookup.inputs[0], ops::kTableInput)) {
    extend_layer(graph, lookup, *layer, ops::kTableInput, lookup.inputs[1], layer->attributes);
  }
}

}  // namespace

void fuse_integers(Graph& graph) {
  for (Node* node : graph.nodes()) {
    if (node->removed || fuse_residual(graph, *node)) continue;
    if (node->is(kLookup)) fuse_lookup(graph, *node);
  }
  graph.sweep();
}

}  // namespace linnet::passes
