// A convolution becomes Transpose(Conv(Transpose(x))), channels-last in the middle. Walking
// forward, each operator that reads a transposed value is rebuilt on the value before the
// transpose, which so sinks until it meets its inverse or an operator that cannot follow.
#include <algorithm>
#include <numeric>

#include "ir/patch.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace linnet::passes {
namespace {

// Replaces the node's result by Transpose(inner, permutation).
void finish(Patch& patch, Node& node, Value* inner, const Permutation& permutation) {
  Value* result = transposed(patch, inner, permutation);
  patch.needs(node, Preservation::kRepresentation);
  patch.replace(node.output(), result);
  if (patch.apply() && inner != result && inner->name.empty()) {
    inner->name = node.output()->name;
    inner->name_permutation = permutation;
  }
}

void make_channels_last(Graph& graph, Node& node) {
  Permutation to_last(node.output()->rank());
  std::iota(to_last.begin(), to_last.end(), 0);
  std::rotate(to_last.begin() + 1, to_last.begin() + 2, to_last.end());

  Patch patch(graph, "channels last", node);
  Values inputs = node.inputs;
  inputs[0] = transposed(patch, inputs[0], to_last);
  Attributes attributes = node.attributes;
  attributes.set("channels_last", int64_t{1});
  finish(patch, node, patch.add(node.op->name, inputs, attributes), inverse(to_last));
}

// The node's attributes for inputs in which its axis i is axis permutation[i].
Attributes permute_attributes(const Node& node, const Permutation& permutation) {
  Attributes result = node.attributes;
  for (const AttributeDef& definition : node.op->attributes) {
    const Attribute* attribute = node.attributes.find(definition.name);
    if (attribute == nullptr || definition.role == AttributeDef::Role::kPlain) continue;
    if (const auto* axis = std::get_if<int64_t>(attribute)) {
      result.set(definition.name, permutation[*axis]);
    } else if (definition.role == AttributeDef::Role::kAxes) {
      std::vector<int64_t> axes = node.attributes.integers(definition.name);
      for (int64_t& entry : axes) entry = permutation[entry];
      std::ranges::sort(axes);
      result.set(definition.name, to_dims(axes));
    } else {
      const Dims& entries = node.attributes.dims(definition.name);
      Dims moved(entries.size());
      for (size_t i = 0; i < entries.size(); ++i) {
        const size_t position = i % permutation.size();
        moved[i - position + permutation[position]] = entries[i];
      }
      result.set(definition.name, std::move(moved));
    }
  }
  return result;
}

// The transpose on the largest data input, unless a larger input has none.
const Node* leading_transpose(const Node& node, size_t data_inputs) {
  const Node* leader = nullptr;
  double leader_bytes = 0;
  double plain_bytes = 0;
  for (const Value* input : std::span(node.inputs).first(data_inputs)) {
    const Node* transpose = produced_by(input, "Transpose");
    const double bytes = input->constant ? 0 : input->typical_bytes();
    if (transpose == nullptr || input->rank() != node.output()->rank()) {
      plain_bytes = std::max(plain_bytes, bytes);
    } else if (bytes > leader_bytes) {
      leader = transpose;
      leader_bytes = bytes;
    }
  }
  return leader_bytes >= plain_bytes ? leader : nullptr;
}

void sink_transpose(Graph& graph, Node& node) {
  const size_t data_inputs = std::min(node.op->data_inputs, node.inputs.size());
  const Node* transpose = leading_transpose(node, data_inputs);
  if (transpose == nullptr) return;
  const Permutation permutation = transpose->attributes.integers("perm");
  const size_t last = permutation.size() - 1;
  // A reduction along the last axis alone is at its fastest already.
  const auto reads_whole = [&](size_t axis) {
    return node.access(0, axis).kind == Access::Kind::kWhole;
  };
  if (node.has(Structure::kReduction) && reads_whole(last) &&
      (last == 0 || !reads_whole(last - 1)) && permutation[last] != static_cast<int64_t>(last)) {
    return;
  }
  Patch patch(graph, "sink transpose", node);
  Values inputs = node.inputs;
  for (Value*& input : std::span(inputs).first(data_inputs)) {
    if (input->rank() == 0) continue;
    input = transposed(patch, with_rank(patch, input, permutation.size()), inverse(permutation));
  }
  finish(patch, node, patch.add(node.op->name, inputs, permute_attributes(node, permutation)),
         permutation);
}

// For each axis of `from`, how many axes of `to` it is split into, if a reshape does only that.
std::optional<std::vector<size_t>> split_counts(const Dims& from, const Dims& to) {
  std::vector<size_t> counts;
  size_t next = 0;
  for (const Dim& size : from) {
    const size_t first = next;
    Dim covered = 1;
    while (next < to.size() && (covered != size || (next == first && to[next] == 1))) {
      covered = covered * to[next++];
    }
    if (covered != size) return std::nullopt;
    counts.push_back(next - first);
  }
  return next == to.size() ? std::optional(counts) : std::nullopt;
}

// Some neighbouring axes of a reshape's input, and those of its output that they become.
struct AxisGroup {
  Range from;
  Range to;
};

// Nothing unless the reshape only splits axes, or only joins them.
std::optional<std::vector<AxisGroup>> group_axes(const Dims& from, const Dims& to) {
  const bool splits = to.size() >= from.size();
  const auto counts = splits ? split_counts(from, to) : split_counts(to, from);
  if (!counts) return std::nullopt;
  std::vector<AxisGroup> groups;
  int64_t next = 0;
  for (const size_t count : *counts) {
    const Range one = {std::ssize(groups), std::ssize(groups) + 1};
    const Range many = {next, next + static_cast<int64_t>(count)};
    groups.push_back(splits ? AxisGroup{one, many} : AxisGroup{many, one});
    next = many.end;
  }
  return groups;
}

// Splitting channels into heads, or joining an image's rows, needs no particular layout.
void sink_through_reshape(Graph& graph, Node& node) {
  const Node* transpose = produced_by(node.inputs[0], "Transpose");
  if (transpose == nullptr) return;
  const Dims& target = node.output()->shape;
  auto groups = group_axes(node.inputs[0]->shape, target);
  if (!groups) return;
  const Permutation inner_axes = transpose->attributes.integers("perm");
  for (const auto& [from, to] : *groups) {
    if (from.empty()) return;
    for (int64_t axis = from.begin + 1; axis < from.end; ++axis) {
      if (inner_axes[axis] != inner_axes[axis - 1] + 1) return;
    }
  }
  std::ranges::sort(*groups, {},
                    [&](const AxisGroup& group) { return inner_axes[group.from.begin]; });

  Dims inner_shape;
  Permutation permutation(target.size());
  for (const auto& [from, to] : *groups) {
    for (int64_t axis = to.begin; axis < to.end; ++axis) {
      permutation[axis] = std::ssize(inner_shape);
      inner_shape.push_back(target[axis]);
    }
  }
  Patch patch(graph, "sink transpose", node);
  finish(patch, node, reshaped(patch, transpose->inputs[0], inner_shape), permutation);
}

bool is_all_ones(const Value* value) {
  if (!value->constant || value->dtype != DType::kF32) return false;
  const Tensor elements = value->constant->load();
  return std::ranges::all_of(elements.span<float>(), [](float element) { return element == 1; });
}

// The signal [batch, time, channels] whose channels-first form the node standardises over time.
Value* standardized_signal(const Node& node) {
  const Node* transpose = produced_by(node.inputs[0], "Transpose");
  if (transpose == nullptr || transpose->attributes.integers("perm") != Permutation{0, 2, 1} ||
      node.outputs.size() != 1 || node.output()->dtype != DType::kF32) {
    return nullptr;
  }
  const int64_t axis = node.attributes.integer("axis");
  if (node.is("GroupNormalization")) {
    const bool is_per_channel = axis == 1 && node.attributes.integer("batch_axis") == 0 &&
                                !node.attributes.has("num_groups");
    return is_per_channel ? transpose->inputs[0] : nullptr;
  }
  // Spelled out, it looks like a LayerNorm with no weights. One of a fixed width is more likely
  // just that, with time on the other axis, where Moments would keep it from streaming.
  if (node.output()->shape.back().is_constant()) return nullptr;
  const Node* spread = produced_by(node.inputs[1], "Expand");
  const bool is_plain =
      !node.has_input(2) && is_all_ones(spread != nullptr ? spread->inputs[0] : node.inputs[1]);
  return axis == 2 && is_plain ? transpose->inputs[0] : nullptr;
}

// Only the moments need all of a signal. The rest is pointwise, and so can join the work after it
// in the cache of the convolution that follows.
bool split_instance_normalization(Graph& graph, Node& node) {
  if (!node.is("GroupNormalization") && !node.is("LayerNormalization")) return false;
  Value* signal = standardized_signal(node);
  if (signal == nullptr) return false;
  Patch patch(graph, "split instance normalization", node);
  patch.needs(node, Preservation::kSummaryState);
  const Values moments = patch.add(patch.ops().get("linnet.Moments"), {signal},
                                   {{"epsilon", node.attributes.real("epsilon", 0)}}, 2);
  const bool is_affine = node.is("GroupNormalization");
  const auto per_channel = [&](size_t input) {
    return reshaped(patch, node.inputs[input], {signal->shape[2]});
  };
  Value* factor = is_affine ? patch.add("Mul", {moments[1], per_channel(1)}) : moments[1];
  Value* result = patch.add("Mul", {patch.add("Sub", {signal, moments[0]}), factor});
  if (is_affine) result = patch.add("Add", {result, per_channel(2)});
  finish(patch, node, result, {0, 2, 1});
  return node.removed;
}

void merge_transposes(Graph& graph, Node& node) {
  if (produced_by(node.inputs[0], "Transpose") == nullptr) return;
  Patch patch(graph, "simplify transpose", node);
  patch.replace(node.output(), transposed(patch, node.inputs[0], node.attributes.integers("perm")));
  patch.apply();
}

}  // namespace

void choose_layout(Graph& graph) {
  for (Node* node : graph.nodes()) {
    if (node->removed || split_instance_normalization(graph, *node)) continue;
    if (node->op->find_attribute("channels_last") != nullptr) {
      if (node->attributes.integer("channels_last", 0) == 0) make_channels_last(graph, *node);
    } else if (node->is("Transpose")) {
      merge_transposes(graph, *node);
    } else if (node->has(Structure::kReshape)) {
      sink_through_reshape(graph, *node);
    } else if (node->op->follows_layout) {
      sink_transpose(graph, *node);
    }
  }
  graph.sweep();
}

}  // namespace linnet::passes
