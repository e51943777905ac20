// Finds MatMul(Softmax(scores), V), where the scores are a MatMul that has been scaled and masked.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "ir/patch.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace linnet::passes {
namespace {

// The steps from the product of queries and keys to the softmax.
class Scores {
 public:
  // Each step must feed only the next: otherwise the scores would be stored anyway.
  bool match(const Value& value, const Node& reader, int budget = 6) {
    const Node* node = value.producer;
    if (node == nullptr || !value.only_feeds(reader) || budget == 0) return false;
    if (node->is("MatMul")) {
      product_ = node;
      return true;
    }
    for (size_t side = 0; side < node->inputs.size(); ++side) {
      const Value& operand = *node->inputs[side];
      if (!is_step(*node, side) || std::ranges::count(node->inputs, &operand) > 1) continue;
      if (operand.rank() == value.rank() && match(operand, *node, budget - 1)) {
        steps_.push_back({node, side});
        return true;
      }
    }
    return false;
  }

  const Node& product() const { return *product_; }

  // Gives the mask, or null, and multiplies `scale` by the steps' factors.
  Value* add_mask(Patch& patch, double& scale) const {
    Value* mask = nullptr;
    for (const auto& [node, side] : steps_) {
      patch.needs(*node, Preservation::kRepresentation);
      Values inputs = node->inputs;
      if (const auto factor = constant_factor(*node, side)) {
        scale *= *factor;
        if (mask == nullptr) continue;
      } else if (mask == nullptr && node->is("Add")) {
        mask = inputs[1 - side];
        continue;
      }
      inputs[side] = mask != nullptr ? mask : patch.scalar(DType::kF32, 0);
      mask = patch.add(node->op->name, inputs);
    }
    return mask;
  }

  // What the node multiplies input `side` by, if that is a positive constant.
  static std::optional<double> constant_factor(const Node& node, size_t side) {
    if (!node.is("Mul") && !(node.is("Div") && side == 0)) return std::nullopt;
    const double other = node.inputs[1 - side]->scalar().value_or(0);
    if (!std::isnormal(other) || other < 0) return std::nullopt;
    return node.is("Mul") ? other : 1 / other;
  }

 private:
  static bool is_step(const Node& node, size_t side) {
    // Adding so low a number to a score gives the number itself, as choosing it does.
    constexpr double kSwampsScores = -1e30;
    if (node.is("Where"))
      return side > 0 && node.inputs[3 - side]->scalar().value_or(0) <= kSwampsScores;
    return node.is("Add") || constant_factor(node, side);
  }

  struct Step {
    const Node* node;
    size_t side;  // the input that has the scores
  };

  const Node* product_ = nullptr;
  std::vector<Step> steps_;
};

Value* without_factor(Value* value, double& scale) {
  const Node* node = value->producer;
  if (node == nullptr || node->inputs.size() != 2) return value;
  for (size_t side = 0; side < 2; ++side) {
    const auto factor = Scores::constant_factor(*node, side);
    if (!factor || node->inputs[side]->shape != value->shape) continue;
    scale *= *factor;
    return node->inputs[side];
  }
  return value;
}

Permutation swapping_last_axes(size_t rank) {
  Permutation permutation(rank);
  std::iota(permutation.begin(), permutation.end(), 0);
  std::swap(permutation[rank - 2], permutation[rank - 1]);
  return permutation;
}

// One exporter swaps the axes between two reshapes, which would cost two copies.
Value* with_last_axes_swapped(Patch& patch, Value* value) {
  const size_t rank = value->rank();
  const Node* reshape = produced_by(value, "Reshape");
  const Node* swap = reshape != nullptr ? produced_by(reshape->inputs[0], "Transpose") : nullptr;
  if (swap != nullptr && swap->output()->rank() == 3 &&
      swap->attributes.integers("perm") == swapping_last_axes(3) &&
      std::equal(value->shape.end() - 2, value->shape.end(), swap->output()->shape.end() - 2)) {
    Dims shape = value->shape;
    std::swap(shape[rank - 2], shape[rank - 1]);
    return reshaped(patch, swap->inputs[0], shape);
  }
  return transposed(patch, value, swapping_last_axes(rank));
}

// The [batch, key heads, 1, keys, size] from which grouped heads were repeated, or null.
Value* repeated_heads(const Value* value) {
  const Node* reshape = produced_by(value, "Reshape");
  const Node* expand = reshape != nullptr ? produced_by(reshape->inputs[0], "Expand") : nullptr;
  if (expand == nullptr || value->rank() != 4 || expand->inputs[0]->rank() != 5) return nullptr;
  const Dims& from = expand->inputs[0]->shape;
  const Dims& to = expand->output()->shape;
  const bool repeats = from == Dims{to[0], to[1], 1, to[3], to[4]} &&
                       value->shape == Dims{to[0], to[1] * to[2], to[3], to[4]};
  return repeats ? expand->inputs[0] : nullptr;
}

void share_grouped_heads(Patch& patch, Value*& keys, Value*& values) {
  Value* few_keys = repeated_heads(keys);
  Value* few_values = repeated_heads(values);
  if (few_keys == nullptr || few_values == nullptr || few_keys->shape[1] != few_values->shape[1])
    return;
  const auto squeezed = [&](Value* few) {
    return reshaped(patch, few, {few->shape[0], few->shape[1], few->shape[3], few->shape[4]});
  };
  keys = squeezed(few_keys);
  values = squeezed(few_values);
}

// A batch of matrices becomes a batch with one head.
Value* with_heads(Patch& patch, Value* value, size_t rank) {
  value = with_rank(patch, value, std::max<size_t>(rank, 3));
  if (rank == 4) return value;
  return reshaped(patch, value, {value->shape[0], 1, value->shape[1], value->shape[2]});
}

Value* expanded(Patch& patch, Value* value, Dims shape) {
  return value->shape == shape ? value
                               : patch.add("Expand", {value}, {{"shape", std::move(shape)}});
}

// The softmax in Where(IsNaN(softmax), 0, softmax), with which PyTorch keeps masked rows finite.
const Node* guarded_softmax(const Value* weights) {
  const Node* guard = produced_by(weights, "Where");
  const Node* test = guard != nullptr ? produced_by(guard->inputs[0], "IsNaN") : nullptr;
  if (test == nullptr || guard->inputs[1]->scalar() != 0) return nullptr;
  const Value* value = guard->inputs[2];
  const bool is_private =
      value->users.size() == 2 && !value->is_output && test->output()->only_feeds(*guard);
  return is_private && test->inputs[0] == value ? produced_by(value, "Softmax") : nullptr;
}

}  // namespace

bool raise_attention(Graph& graph, Node& node) {
  if (!node.is("MatMul") || !node.inputs[0]->only_feeds(node)) return false;
  const Node* guarded = guarded_softmax(node.inputs[0]);
  const Node* softmax = guarded != nullptr ? guarded : produced_by(node.inputs[0], "Softmax");
  const size_t rank = node.output()->rank();
  Scores scores;
  if (softmax == nullptr ||
      softmax->attributes.integer("axis") + 1 != std::ssize(softmax->output()->shape) ||
      !scores.match(*softmax->inputs[0], *softmax)) {
    return false;
  }
  const Values operands = {scores.product().inputs[0], scores.product().inputs[1], node.inputs[1]};
  if (rank > 4 || std::ranges::any_of(operands, [](const Value* v) { return v->rank() < 2; }))
    return false;

  Patch patch(graph, "raise attention", node);
  patch.needs(*softmax, Preservation::kRescaling);
  patch.needs(*softmax, Preservation::kSummaryState);
  patch.needs(scores.product(), Preservation::kRepresentation);
  patch.needs(node, Preservation::kOrder);
  double scale = 1;
  Value* mask = scores.add_mask(patch, scale);
  Value* queries = with_heads(patch, without_factor(operands[0], scale), rank);
  Value* keys = with_last_axes_swapped(patch, without_factor(operands[1], scale));
  keys = with_heads(patch, without_factor(keys, scale), rank);
  Value* values = with_heads(patch, operands[2], rank);

  // The products broadcast their factors, and the mask may broadcast the scores.
  const Dims& result = node.output()->shape;
  const Dim batch = rank > 2 ? result[0] : 1;
  const Dim heads = rank > 3 ? result[1] : 1;
  if (keys->shape[1] == heads) share_grouped_heads(patch, keys, values);
  const Dim key_heads = broadcast(keys->shape[1], values->shape[1]);
  const Dim length = values->shape[2];
  Values inputs = {expanded(patch, queries, {batch, heads, result[rank - 2], queries->shape[3]}),
                   expanded(patch, keys, {batch, key_heads, length, keys->shape[3]}),
                   expanded(patch, values, {batch, key_heads, length, values->shape[3]})};
  if (mask != nullptr) inputs.push_back(with_heads(patch, mask, rank));
  Value* attention = patch.add("ScaledDotProductAttention", inputs,
                               {{"scale", static_cast<float>(scale)},
                                {"zero_masked_rows", int64_t{guarded != nullptr ? 1 : 0}}});
  patch.replace(node.output(), rank == 4 ? transposed(patch, attention, {0, 2, 1, 3})
                                         : reshaped(patch, attention, result));
  return patch.apply();
}

}  // namespace linnet::passes
