#include <algorithm>
#include <array>
#include <unordered_map>

#include "ir/evaluate.h"
#include "ir/patch.h"
#include "passes/passes.h"
#include "passes/rewriting.h"

namespace linnet::passes {
namespace {

// Inputs may have become constant since the node was built.
bool fold_constants(Graph& graph, Node& node) {
  if (!node.measured.empty()) return false;  // later shapes speak of its symbols
  auto results = fold(node, graph.symbols());
  if (!results) return false;
  Patch patch(graph, "fold constants", node);
  for (size_t i = 0; i < results->size(); ++i) {
    patch.replace(node.output(i), patch.constant(std::move((*results)[i])));
  }
  return patch.apply();
}

// Elements that follow from shapes need none of the arithmetic that led to them.
bool fold_contents(Graph& graph, Node& node) {
  const Value& output = *node.output();
  if (node.inputs.empty() || node.outputs.size() != 1 || !node.measured.empty()) return false;
  if (!output.contents) return false;
  Patch patch(graph, "fold shape arithmetic", node);
  patch.replace(node.output(), patch.add("Sizes", {},
                                         {{"values", *output.contents},
                                          {"shape", output.shape},
                                          {"to", onnx_code(output.dtype)}}));
  return patch.apply();
}

bool is_identity_view(const Node& node) {
  const AxisMap map = node.op->view(node);
  for (size_t axis = 0; axis < map.axes.size(); ++axis) {
    if (node.output()->shape[axis] == 1) continue;
    if (!map.keeps_positions(axis) || map.axes[axis].source != static_cast<int>(axis)) return false;
  }
  return true;
}

// The input that the node hands on, if the shapes agree.
Value* unchanged_input(const Node& node) {
  if (node.inputs.empty()) return nullptr;
  Value* first = node.inputs[0];
  if (node.has(Structure::kReshape) || (node.is("Concat") && node.inputs.size() == 1)) return first;
  if (node.has(Structure::kView)) {
    return first->shape == node.output()->shape && is_identity_view(node) ? first : nullptr;
  }
  if (node.is("Pad")) {
    const Dims& pads = node.attributes.dims("pads");
    return std::ranges::count(pads, Dim(0)) == std::ssize(pads) ? first : nullptr;
  }
  const bool additive = node.is("Add") || node.is("Sub");
  if (!additive && !node.is("Mul") && !node.is("Div")) return nullptr;
  const double neutral = additive ? 0 : 1;
  if (node.inputs[1]->scalar() == neutral) return first;
  const bool commutes = node.is("Add") || node.is("Mul");
  return commutes && first->scalar() == neutral ? node.inputs[1] : nullptr;
}

bool remove_identity(Graph& graph, Node& node) {
  Value* input = unchanged_input(node);
  if (input == nullptr || input->shape != node.output()->shape) return false;
  Patch patch(graph, "remove identity", node);
  patch.replace(node.output(), input);
  return patch.apply();
}

bool merge_reshapes(Graph& graph, Node& node) {
  const Node* inner = node.is("Reshape") ? produced_by(node.inputs[0], "Reshape") : nullptr;
  if (inner == nullptr) return false;
  Patch patch(graph, "merge reshapes", node);
  patch.replace(node.output(), reshaped(patch, inner->inputs[0], node.output()->shape));
  return patch.apply();
}

// Two transposes are one, and one that moves only axes of size 1 is a reshape.
bool simplify_transpose(Graph& graph, Node& node) {
  if (!node.is("Transpose")) return false;
  const Permutation permutation = node.attributes.integers("perm");
  const bool stacked = produced_by(node.inputs[0], "Transpose") != nullptr;
  if (!stacked && !keeps_order(node.inputs[0]->shape, permutation)) return false;
  Patch patch(graph, "simplify transpose", node);
  patch.replace(node.output(), stacked ? transposed(patch, node.inputs[0], permutation)
                                       : reshaped(patch, node.inputs[0], node.output()->shape));
  return patch.apply();
}

// Pointwise operators broadcast by themselves, so an Expand moves after them, and usually vanishes.
// This is what folds arithmetic on tensors of one repeated value.
bool sink_expand(Graph& graph, Node& node) {
  if (!node.has(Structure::kPointwise)) return false;
  Values inputs = node.inputs;
  for (Value*& input : inputs) {
    if (const Node* expand = produced_by(input, "Expand")) input = expand->inputs[0];
  }
  if (inputs == node.inputs) return false;
  Patch patch(graph, "sink expand", node);
  patch.needs(node, Preservation::kRepresentation);
  Value* result = patch.add(node.op->name, inputs, node.attributes);
  if (result->shape != node.output()->shape) {
    result = patch.add("Expand", {result}, {{"shape", node.output()->shape}});
  }
  patch.replace(node.output(), result);
  return patch.apply();
}

// Finds an earlier node that computes the same thing.
class EqualNodes {
 public:
  bool merge(Graph& graph, Node& node) {
    if (node.has(Structure::kRandom)) return false;
    const size_t hash = hash_of(node);
    const auto [first, last] = seen_.equal_range(hash);
    const auto match =
        std::find_if(first, last, [&](const auto& entry) { return equal(*entry.second, node); });
    if (match == last) {
      seen_.emplace(hash, &node);
      return false;
    }
    const Node& earlier = *match->second;
    Patch patch(graph, "merge equal nodes", node);
    if (!node.measured.empty()) {
      patch.substitute([&](SymbolId id) {
        const auto position = std::ranges::find(node.measured, id) - node.measured.begin();
        return Dim::symbol(position < std::ssize(node.measured) ? earlier.measured[position] : id);
      });
    }
    for (size_t i = 0; i < node.outputs.size(); ++i)
      patch.replace(node.output(i), earlier.output(i));
    return patch.apply();
  }

 private:
  // Exporters write a fresh copy of a small constant for every use.
  static bool is_small_constant(const Value* value) {
    return value != nullptr && value->constant &&
           value->constant->shape().elements() <= kMaxContents;
  }

  static std::string_view bytes_of(const Constant& constant) {
    return {reinterpret_cast<const char*>(constant.bytes()),
            static_cast<size_t>(constant.shape().elements()) * size_of(constant.dtype())};
  }

  static bool same_input(const Value* a, const Value* b) {
    return a == b || (is_small_constant(a) && is_small_constant(b) && a->dtype == b->dtype &&
                      a->shape == b->shape && bytes_of(*a->constant) == bytes_of(*b->constant));
  }

  static size_t hash_of(const Node& node) {
    size_t hash = std::hash<const void*>()(node.op);
    for (const Value* input : node.inputs) {
      hash = hash * 31 + (is_small_constant(input)
                              ? std::hash<std::string_view>()(bytes_of(*input->constant))
                              : std::hash<const void*>()(input));
    }
    if (node.measured.empty())
      node.for_each_dim([&](const Dim& d) { hash = hash * 31 + d.hash(); });
    return hash;
  }

  static bool equal(const Node& a, const Node& b) {
    return !a.removed && a.op == b.op && a.outputs.size() == b.outputs.size() &&
           a.measured.size() == b.measured.size() &&
           std::ranges::equal(a.inputs, b.inputs, same_input) && a.attributes == b.attributes;
  }

  std::unordered_multimap<size_t, const Node*> seen_;
};

constexpr std::array kRules = {fold_constants, fold_contents,      remove_identity,
                               merge_reshapes, simplify_transpose, sink_expand};

}  // namespace

void simplify(Graph& graph) {
  // A round handles a whole chain of rewrites that feed forward, so few are needed.
  constexpr int kMaxRounds = 8;
  remove_dead_code(graph);
  bool changed = true;
  for (int round = 0; changed && round < kMaxRounds; ++round) {
    changed = false;
    EqualNodes equal_nodes;
    for (Node* node : graph.nodes()) {
      if (node->removed) continue;
      changed |= std::ranges::any_of(kRules, [&](auto rule) { return rule(graph, *node); }) ||
                 equal_nodes.merge(graph, *node);
    }
    remove_dead_code(graph);
  }
}

}  // namespace linnet::passes
