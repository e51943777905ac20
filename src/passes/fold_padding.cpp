#include <algorithm>
#include <functional>
#include <numeric>

#include "ir/patch.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace linnet::passes {
namespace {

constexpr size_t kFirstSpatialAxis = 2;

bool fold_into_convolution(Graph& graph, Node& node) {
  const Node* pad = node.is("Conv") ? zero_padding(node.inputs[0]) : nullptr;
  if (pad == nullptr) return false;

  const size_t rank = pad->output()->rank();
  const Dims& added = pad->attributes.dims("pads");
  Dims pads = node.attributes.dims("pads");
  auto spatial = pads.begin();
  for (size_t i = 0; i < added.size(); ++i) {
    const int64_t amount = added[i].constant().value_or(-1);
    const bool is_spatial = i % rank >= kFirstSpatialAxis;
    if (amount < 0 || (amount > 0 && !is_spatial)) return false;
    if (is_spatial) {
      *spatial = *spatial + amount;
      ++spatial;
    }
  }
  Attributes attributes = node.attributes;
  attributes.set("pads", pads);
  Values inputs = node.inputs;
  inputs[0] = pad->inputs[0];
  Patch patch(graph, "fold padding", node);
  patch.needs(*pad, Preservation::kRepresentation);
  patch.replace(node.output(), patch.add("Conv", inputs, attributes));
  return patch.apply();
}

const Node* padded_constant(const Value* value) {
  const Node* pad = zero_padding(value);
  return pad != nullptr && pad->inputs[0]->constant ? pad : nullptr;
}

Value* zero_pad(Builder& builder, Value* value, Dims pads) {
  if (std::ranges::count(pads, Dim(0)) == std::ssize(pads)) return value;
  return builder.add("Pad", {value},
                     {{"pads", std::move(pads)}, {"mode", std::string("constant")}});
}

// The opposite, for padding that changes from run to run: kernels and tiling need a fixed window.
bool take_out_of_convolution(Graph& graph, Node& node) {
  if (!node.is("Conv")) return false;
  const Dims& spatial = node.attributes.dims("pads");
  const auto middle = spatial.begin() + std::ssize(spatial) / 2;
  if (std::all_of(spatial.begin(), middle, std::mem_fn(&Dim::is_constant))) return false;
  Dims pads(kFirstSpatialAxis, 0);
  pads.insert(pads.end(), spatial.begin(), middle);
  pads.resize(pads.size() + kFirstSpatialAxis, 0);
  pads.insert(pads.end(), middle, spatial.end());

  Patch patch(graph, "take out varying padding", node);
  Values inputs = node.inputs;
  inputs[0] = zero_pad(patch, inputs[0], pads);
  Attributes attributes = node.attributes;
  attributes.set("pads", Dims(spatial.size(), 0));
  patch.replace(node.output(), patch.add("Conv", inputs, attributes));
  return patch.apply();
}

// A transpose, or a reshape that adds leading axes, is done to the constant before it is padded.
bool sink_padding(Graph& graph, Node& node) {
  const bool transposes = node.is("Transpose");
  const Node* pad = transposes || node.is("Reshape") ? padded_constant(node.inputs[0]) : nullptr;
  if (pad == nullptr) return false;
  const Dims& from = pad->output()->shape;
  const Dims& to = node.output()->shape;
  const int64_t added = std::ssize(to) - std::ssize(from);
  if (!transposes && (added < 0 || product(std::span(to).first(added)) != 1 ||
                      !std::equal(from.begin(), from.end(), to.begin() + added))) {
    return false;
  }
  Permutation sources(from.size());
  std::iota(sources.begin(), sources.end(), 0);
  if (transposes) sources = node.attributes.integers("perm");
  Dims pads(2 * to.size(), 0);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    pads[added + axis] = pad->attributes.dims("pads")[sources[axis]];
    pads[to.size() + added + axis] = pad->attributes.dims("pads")[from.size() + sources[axis]];
  }
  Patch patch(graph, "sink padding", node);
  patch.needs(*pad, Preservation::kRepresentation);
  Value* constant = with_rank(patch, transposed(patch, pad->inputs[0], sources), to.size());
  patch.replace(node.output(), zero_pad(patch, constant, pads));
  return patch.apply();
}

Value* pad_last_axis(Builder& builder, Value* value, const Dim& before, const Dim& after) {
  Dims pads(2 * value->rank(), 0);
  pads[value->rank() - 1] = before;
  pads.back() = after;
  return zero_pad(builder, value, pads);
}

// Zero columns of the right factor give zero columns of the product, and zero rows ignore columns
// of the left one. A table of relative positions, for one, is nearly all such padding.
bool move_out_of_product(Graph& graph, Node& node) {
  if (!node.is("MatMul") || node.inputs[0]->rank() < 2 || node.inputs[1]->rank() < 2) return false;
  const Node* pad = padded_constant(node.inputs[1]);
  if (pad == nullptr) return false;
  const size_t rank = pad->output()->rank();
  const size_t depth = rank - 2;
  const auto before = std::span(pad->attributes.dims("pads")).first(rank);
  const auto after = std::span(pad->attributes.dims("pads")).last(rank);
  for (size_t axis = 0; axis < depth; ++axis) {
    if (before[axis] != 0 || after[axis] != 0) return false;
  }
  if (node.inputs[0]->shape.back() != node.inputs[1]->shape[depth]) return false;
  Patch patch(graph, "move padding out of a product", node);
  patch.needs(node, Preservation::kOrder);
  Value* left = pad_last_axis(patch, node.inputs[0], -before[depth], -after[depth]);
  Value* result = patch.add("MatMul", {left, pad->inputs[0]});
  patch.replace(node.output(), pad_last_axis(patch, result, before.back(), after.back()));
  return patch.apply();
}

}  // namespace

void fold_padding(Graph& graph) {
  for (Node* node : graph.nodes()) {
    for (const auto rule :
         {take_out_of_convolution, fold_into_convolution, sink_padding, move_out_of_product}) {
      if (!node->removed) rule(graph, *node);
    }
  }
  graph.sweep();
}

}  // namespace linnet::passes
