#include <algorithm>

#include "ir/patch.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace linnet::passes {
namespace {

constexpr size_t kFirstSpatialAxis = 2;

const Node* zero_padding(const Value* value) {
  const Node* pad = produced_by(value, "Pad");
  if (pad == nullptr || pad->attributes.text("mode", "constant") != "constant") return nullptr;
  return !pad->has_input(1) || pad->inputs[1]->scalar() == 0 ? pad : nullptr;
}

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

// A constant with zeros around it. Negative amounts crop it.
struct Padded {
  Value* constant = nullptr;
  Dims before;
  Dims after;
};

// Looks through transposes and added leading axes, applying them to the constant.
std::optional<Padded> as_padded(Builder& builder, const Value* value) {
  if (const Node* pad = zero_padding(value); pad != nullptr && pad->inputs[0]->constant) {
    const Dims& pads = pad->attributes.dims("pads");
    const auto middle = pads.begin() + std::ssize(pads) / 2;
    return Padded{pad->inputs[0], {pads.begin(), middle}, {middle, pads.end()}};
  }
  const Node* transpose = produced_by(value, "Transpose");
  if (transpose == nullptr && produced_by(value, "Reshape") == nullptr) return std::nullopt;
  const Value* input = value->producer->inputs[0];
  // Only a few steps, however long a chain the model has.
  if (input->producer == nullptr || input->producer->op == value->producer->op) return std::nullopt;
  if (transpose == nullptr && zero_padding(input) == nullptr) return std::nullopt;
  const std::optional<Padded> inner = as_padded(builder, input);
  if (!inner) return std::nullopt;

  if (transpose != nullptr) {
    const Permutation permutation = transpose->attributes.integers("perm");
    Padded result = {transposed(builder, inner->constant, permutation)};
    for (const int64_t axis : permutation) {
      result.before.push_back(inner->before[axis]);
      result.after.push_back(inner->after[axis]);
    }
    return result;
  }
  if (value->rank() < input->rank()) return std::nullopt;
  const size_t added = value->rank() - input->rank();
  const auto with_leading = [&](Dims dims, int64_t entry) {
    dims.insert(dims.begin(), added, entry);
    return dims;
  };
  if (value->shape != with_leading(input->shape, 1)) return std::nullopt;
  return Padded{with_rank(builder, inner->constant, value->rank()), with_leading(inner->before, 0),
                with_leading(inner->after, 0)};
}

Value* pad_last_axis(Builder& builder, Value* value, const Dim& before, const Dim& after) {
  if (before == 0 && after == 0) return value;
  Dims pads(2 * value->rank(), 0);
  pads[value->rank() - 1] = before;
  pads.back() = after;
  return builder.add("Pad", {value}, {{"pads", pads}, {"mode", std::string("constant")}});
}

// Zero columns of the right factor give zero columns of the product, and zero rows ignore columns
// of the left one. A table of relative positions, for one, is nearly all such padding.
bool move_out_of_product(Graph& graph, Node& node) {
  if (!node.is("MatMul") || node.inputs[0]->rank() < 2 || node.inputs[1]->rank() < 2) return false;
  Patch patch(graph, "move padding out of a product", node);
  const std::optional<Padded> right = as_padded(patch, node.inputs[1]);
  if (!right) return false;
  const size_t depth = right->before.size() - 2;
  for (size_t axis = 0; axis < depth; ++axis) {
    if (right->before[axis] != 0 || right->after[axis] != 0) return false;
  }
  if (node.inputs[0]->shape.back() != node.inputs[1]->shape[depth]) return false;
  patch.needs(node, Preservation::kOrder);
  Value* left = pad_last_axis(patch, node.inputs[0], -right->before[depth], -right->after[depth]);
  Value* product = patch.add("MatMul", {left, right->constant});
  patch.replace(node.output(),
                pad_last_axis(patch, product, right->before.back(), right->after.back()));
  return patch.apply();
}

}  // namespace

void fold_padding(Graph& graph) {
  for (Node* node : graph.nodes()) {
    if (!node->removed && !fold_into_convolution(graph, *node)) move_out_of_product(graph, *node);
  }
  graph.sweep();
}

}  // namespace linnet::passes
