#include "tasks/packing/code_plan.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <ranges>
#include <unordered_set>

#include "passes/integer/ending.h"
#include "passes/integer/tables.h"

namespace linnet::packing {
namespace {

bool is_finite_constant(const Value& value) {
  if (!value.constant || value.dtype != DType::kF32) return false;
  const Tensor elements = value.constant->load();
  return elements.elements() > 0 &&
         std::ranges::all_of(elements.span<float>(), [](float x) { return std::isfinite(x); });
}

bool is_layer(const Node& node) {
  if (node.exact || (!node.is("Conv") && !node.is("MatMul"))) return false;
  const size_t rank = node.inputs[1]->rank();
  return (node.is("Conv") ? rank <= 4 : rank == 2) && !node.inputs[0]->constant &&
         is_finite_constant(*node.inputs[1]) && (!node.has_input(2) || node.inputs[2]->constant);
}

// How a tensor could be made from codes.
struct Making {
  enum class Kind : uint8_t { kLayer, kArithmetic, kMovement, kTable };

  Kind kind;
  const Node* node = nullptr;  // its first
  Value* origin = nullptr;     // what a table is indexed by
};

using Kind = Making::Kind;

class Planner {
 public:
  explicit Planner(CodePlan& plan) : plan_(plan) {}

  void look_forward(Node& node) {
    if (node.outputs.size() != 1 || node.output()->dtype != DType::kF32 || node.exact ||
        taken_.contains(&node)) {
      return;
    }
    if (is_layer(node)) {
      plan_.layers.push_back(&node);
      const size_t axis = channel_axis(node, *node.output());
      const auto channels = static_cast<size_t>(node.output()->shape[axis].evaluate({}));
      add_with_ending(Kind::kLayer, passes::Ending(node, std::vector<float>(channels, 1), axis));
    } else if (Value* origin = origin_of_table(node)) {
      makings_[node.output()] = {Kind::kTable, &node, origin};
    } else if (is_arithmetic(node)) {
      add_with_ending(Kind::kArithmetic, passes::Ending(node, {1}));
    } else if (is_movement(node)) {
      makings_[node.output()] = {Kind::kMovement, &node};
    }
  }

  // All of the node's readers have been seen.
  void look_back(const Node& node) {
    const auto found = node.outputs.size() == 1 ? makings_.find(node.output()) : makings_.end();
    if (found == makings_.end()) return;
    const auto [kind, first, origin] = found->second;
    if (kind == Kind::kLayer) read(*first, 0);
    if (!places_.contains(node.output())) return;
    if (kind != Kind::kMovement) plan_.results.push_back(node.output());
    if (kind == Kind::kTable) place_of(origin);
    if (kind != Kind::kArithmetic && kind != Kind::kMovement) return;
    for (size_t input = 0; input < std::min(first->op->data_inputs, first->inputs.size());
         ++input) {
      const size_t place = read(*first, input);
      if (kind == Kind::kMovement) leaders_[leader_of(place)] = leader_of(place_of(node.output()));
    }
  }

  void number_groups() {
    std::unordered_map<size_t, size_t> groups;
    for (size_t place = 0; place < plan_.sites.size(); ++place) {
      plan_.sites[place].group = groups.try_emplace(leader_of(place), groups.size()).first->second;
    }
    plan_.groups = groups.size();
  }

 private:
  bool can_be_codes(const Value* value) const { return makings_.contains(value); }

  void add_with_ending(Kind kind, passes::Ending ending) {
    ending.extend();
    taken_.insert(ending.nodes().begin(), ending.nodes().end());
    makings_[ending.last().output()] = {kind, ending.nodes().front()};
  }

  Value* origin_of_table(const Node& node) const {
    if (!passes::works_on_tables(node)) return nullptr;
    Value* origin = nullptr;
    for (Value* input : node.inputs) {
      if (input == nullptr || input->scalar()) continue;
      if (!can_be_codes(input) || input->shape != node.output()->shape) return nullptr;
      const Making& making = makings_.at(input);
      Value* own = making.kind == Kind::kTable ? making.origin : input;
      if (origin != nullptr && own != origin) return nullptr;
      origin = own;
    }
    return origin;
  }

  bool is_arithmetic(const Node& node) const {
    if (node.is("ReduceMean") || node.is("AveragePool")) return can_be_codes(node.inputs[0]);
    if (!node.is("Add") && !node.is("Sub") && !node.is("Mul")) return false;
    return !node.inputs[0]->constant && !node.inputs[1]->constant &&
           (can_be_codes(node.inputs[0]) || can_be_codes(node.inputs[1]));
  }

  bool is_movement(const Node& node) const {
    if (node.is("Concat")) {
      return std::ranges::all_of(node.inputs, [&](const Value* x) { return can_be_codes(x); });
    }
    // Of all numbers, only zero is sure to have a code.
    if (node.is("Pad") && node.has_input(1) && node.inputs[1]->scalar() != 0) return false;
    return passes::only_moves(node) && can_be_codes(node.inputs[0]);
  }

  size_t read(const Node& node, size_t input) {
    if (!can_be_codes(node.inputs[input])) plan_.rounded_inputs[&node].push_back(input);
    return place_of(node.inputs[input]);
  }

  size_t place_of(Value* value) {
    const auto [entry, is_new] = places_.try_emplace(value, plan_.sites.size());
    if (is_new) {
      plan_.sites.push_back({value});
      leaders_.push_back(entry->second);
    }
    return entry->second;
  }

  size_t leader_of(size_t place) const {
    while (leaders_[place] != place) place = leaders_[place];
    return place;
  }

  CodePlan& plan_;
  std::unordered_map<const Value*, Making> makings_;
  std::unordered_set<const Node*> taken_;
  std::unordered_map<const Value*, size_t> places_;  // among the sites
  std::vector<size_t> leaders_;                      // for each, another of its group, or itself
};

}  // namespace

CodePlan::CodePlan(const Graph& graph) {
  const std::vector<Node*> nodes = graph.nodes();
  Planner planner(*this);
  for (Node* node : nodes) planner.look_forward(*node);
  for (const Node* node : std::views::reverse(nodes)) planner.look_back(*node);
  planner.number_groups();
}

}  // namespace linnet::packing
