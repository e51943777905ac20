#include <algorithm>
#include <cmath>

#include "ir/patch.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace linnet::passes {
namespace {

constexpr size_t kChannelAxis = 1;

// A float32 Conv with constant weights, whose result only `reader` sees.
const Node* private_convolution(const Value* value, const Node& reader) {
  const Node* conv = produced_by(value, "Conv");
  if (conv == nullptr || value->dtype != DType::kF32 || !value->only_feeds(reader)) return nullptr;
  const bool constant =
      conv->inputs[1]->constant && (!conv->has_input(2) || conv->inputs[2]->constant);
  return constant ? conv : nullptr;
}

// Whether a constant has one finite element, or one for each channel of `output`.
bool is_per_channel(const Value& operand, const Value& output) {
  if (!operand.constant || operand.rank() > output.rank()) return false;
  for (size_t axis = 0; axis < operand.rank(); ++axis) {
    const size_t aligned = axis + output.rank() - operand.rank();
    const Dim& size = operand.shape[axis];
    if (size != 1 && (aligned != kChannelAxis || size != output.shape[aligned])) return false;
  }
  const Tensor elements = operand.constant->load();
  return std::ranges::all_of(elements.span<float>(), [](float x) { return std::isfinite(x); });
}

// Conv(x, W, b) * s is Conv(x, W s, b s), and Conv(x, W, b) + s is Conv(x, W, b + s).
bool fold_affine(Graph& graph, Node& node) {
  if (!node.is("Mul") && !node.is("Add")) return false;
  const size_t side = node.inputs[0]->constant ? 1 : 0;
  const Node* conv = private_convolution(node.inputs[side], node);
  Value* operand = node.inputs[1 - side];
  if (conv == nullptr || !is_per_channel(*operand, *conv->output())) return false;

  Patch patch(graph, "fold into weights", node);
  patch.needs(*conv, Preservation::kOrder);
  Value* weights = conv->inputs[1];
  Value* bias = conv->has_input(2) ? conv->inputs[2]
                                   : patch.add("Expand", {patch.scalar(DType::kF32, 0)},
                                               {{"shape", Dims{weights->shape[0]}}});
  const Dim count = product(operand->shape);
  bias = patch.add(node.op->name, {bias, reshaped(patch, operand, {count})});
  if (node.is("Mul")) {
    Dims column(weights->rank(), 1);
    column[0] = count;
    weights = patch.add("Mul", {weights, reshaped(patch, operand, column)});
  }
  patch.replace(node.output(),
                patch.add("Conv", {conv->inputs[0], weights, bias}, conv->attributes));
  return patch.apply();
}

}  // namespace

void fold_into_weights(Graph& graph) {
  for (Node* node : graph.nodes()) {
    if (!node->removed) fold_affine(graph, *node);
  }
  graph.sweep();
}

}  // namespace linnet::passes
