// The one fusion mechanism. It names no operator: a contraction or reduction takes the pointwise
// work after it, and any group reads its operands through the views before them.
#include <algorithm>

#include <ranges>
#include <unordered_map>

#include "ir/patch.h"
#include "passes/node_order.h"
#include "passes/passes.h"

namespace linnet::passes {
namespace {

// Writes a group of nodes as a Region, noting in the patch what that needs of each.
class RegionWriter {
 public:
  RegionWriter(Patch& patch, const FusionLimits& limits, const Node& root)
      : patch_(patch), limits_(limits), root_(root) {
    region_.preservation_classes = root.op->profile.preservation_classes;
  }

  void add_core(const Node& core) {
    region_.core = core.op;
    attributes_ = core.attributes;
    inputs_ = core.inputs;
    inputs_.resize(core.op->inputs.max);
    region_.core_inputs.resize(inputs_.size());
    absorb(core, core);
    terms_[core.output()] = push({.kind = Term::Kind::kElement});
    if (limits_.reads_views(core)) {
      for (size_t i = 0; i < core.inputs.size(); ++i) {
        if (core.has_input(i)) view_core_input(core, i);
      }
    }
  }

  void add_load(const Node& core, const Node& load) {
    absorb(load, core);
    region_.load = {{.kind = Term::Kind::kElement}, applying(load, {0})};
    inputs_[0] = load.inputs[0];
  }

  void add_pointwise(const Node& node) {
    std::vector<size_t> operands;
    operands.reserve(node.inputs.size());
    for (Value* input : node.inputs) operands.push_back(term_of(input, node));
    absorb(node, node);
    terms_[node.output()] = push(applying(node, std::move(operands)));
  }

  // A view that nothing could absorb is a copy.
  void add_copy(const Node& view) { add_input(view.inputs[0], view.op->view(view), view); }

  Value* finish() { return patch_.add_region(region_, inputs_, attributes_); }

 private:
  static Term applying(const Node& node, std::vector<size_t> operands) {
    return {.kind = Term::Kind::kApply,
            .dtype = node.output()->dtype,
            .op = node.op,
            .attributes = node.attributes,
            .operands = std::move(operands)};
  }

  size_t push(Term term) {
    region_.store.push_back(std::move(term));
    return region_.store.size() - 1;
  }

  // `reader` is the member that reads a node which stays outside the group, or else the node.
  void absorb(const Node& node, const Node& reader) {
    region_.preservation_classes.keep_common(node.op->profile.preservation_classes);
    if (&node != &root_) patch_.needs(node, Preservation::kRepresentation);
    if (&node != &reader && !node.output()->only_feeds(reader)) {
      patch_.needs(node, Preservation::kRematerialization);
    }
  }

  // Steps back over the views that produce `value`, composing them into `map`.
  Value* through_views(Value* value, AxisMap& map, const Node* reader) {
    for (const Node* view = value->producer; can_read_through(view, *reader);
         view = value->producer) {
      absorb(*view, *reader);
      map = map.after(view->op->view(*view));
      value = view->inputs[0];
      reader = view;
    }
    return value;
  }

  bool can_read_through(const Node* view, const Node& reader) const {
    return view != nullptr && view->has(Structure::kView) && limits_.evaluates(*view) &&
           view->allows(Preservation::kRepresentation) &&
           (view->output()->only_feeds(reader) || view->allows(Preservation::kRematerialization));
  }

  void view_core_input(const Node& core, size_t index) {
    const Dims& shape = core.inputs[index]->shape;
    AxisMap map = AxisMap::broadcasting(shape, shape);
    inputs_[index] = through_views(core.inputs[index], map, &core);
    if (inputs_[index] != core.inputs[index]) region_.core_inputs[index] = {std::move(map), shape};
  }

  size_t add_input(Value* value, AxisMap map, const Node& reader) {
    inputs_.push_back(through_views(value, map, &reader));
    return push({.kind = Term::Kind::kInput,
                 .dtype = value->dtype,
                 .input = inputs_.size() - 1,
                 .view = std::move(map)});
  }

  size_t term_of(Value* value, const Node& reader) {
    if (const auto known = terms_.find(value); known != terms_.end()) return known->second;
    if (const auto scalar = value->scalar()) {
      return terms_[value] =
                 push({.kind = Term::Kind::kConstant, .dtype = value->dtype, .constant = *scalar});
    }
    return terms_[value] =
               add_input(value, AxisMap::broadcasting(value->shape, root_.output()->shape), reader);
  }

  Patch& patch_;
  const FusionLimits& limits_;
  const Node& root_;
  Region region_;
  Values inputs_;
  Attributes attributes_;
  std::unordered_map<const Value*, size_t> terms_;
};

class Fuser {
 public:
  Fuser(Graph& graph, const FusionLimits& limits) : graph_(graph), limits_(limits), order_(graph) {
    for (const Node* node : order_.nodes()) owners_.emplace(node, find_owner(*node));
  }

  // Backward, so that each group is found from its last node.
  void run() {
    for (Node* node : std::views::reverse(order_.nodes())) {
      if (node->removed) continue;
      const bool is_copy = node->has(Structure::kView) && limits_.evaluates(*node);
      if (!is_pointwise(*node) && !is_core(*node) && !is_copy) continue;
      // Each time that a profile refuses, less is tried.
      const std::vector<Node*> group = is_pointwise(*node) ? gather(*node) : std::vector{node};
      if (!emit(group, true) && !emit(group, false)) emit({node}, false);
    }
  }

 private:
  bool is_pointwise(const Node& node) const {
    return node.has(Structure::kPointwise) && limits_.evaluates(node);
  }

  bool is_core(const Node& node) const {
    return (node.has(Structure::kContraction) || node.has(Structure::kReduction)) &&
           limits_.hosts(node);
  }

  // The core that a pointwise node would best follow: the latest one that could hand it an operand
  // without storing it. Each core so gets its own residual, and none gets them all.
  const Node* find_owner(const Node& node) const {
    if (is_core(node)) return &node;
    if (!is_pointwise(node)) return nullptr;
    const Node* owner = nullptr;
    for (const Value* input : node.inputs) {
      if (input->producer == nullptr || input->is_output || input->shape != node.output()->shape ||
          !std::ranges::all_of(input->users, [&](const Node* u) { return is_pointwise(*u); })) {
        continue;
      }
      const Node* candidate = owners_.at(input->producer);
      if (candidate != nullptr &&
          (owner == nullptr || order_.position(*candidate) > order_.position(*owner))) {
        owner = candidate;
      }
    }
    return owner;
  }

  // The group that ends with `root`, in the graph's order.
  std::vector<Node*> gather(Node& root) const {
    // A core writes its result where the group's goes, so their types must agree.
    const Node* owner = owners_.at(&root);
    const bool takes_core = owner != nullptr && owner->output()->dtype == root.output()->dtype;
    return order_.gather(root, [&](const Node& node, const std::vector<Node*>& members) {
      const Node* its_owner = owners_.at(&node);
      const bool belongs = &node == owner
                               ? takes_core
                               : is_pointwise(node) && (its_owner == nullptr || its_owner == owner);
      // The core reads its inputs from memory, so nothing that feeds it can join.
      const auto is_pointwise_member = [&](const Node* user) {
        return user != owner && std::ranges::count(members, user) > 0;
      };
      const Value& output = *node.output();
      return belongs && members.size() < limits_.max_members() && !output.is_output &&
             output.shape == root.output()->shape &&
             std::ranges::all_of(output.users, is_pointwise_member);
    });
  }

  // Work on a value that is stored anyway is done as the core loads it. Otherwise it is cheaper in
  // the producer's store, which sees each element once.
  const Node* find_load(const Node& core) const {
    const Node* load = core.inputs[0]->producer;
    if (load == nullptr || !is_pointwise(*load) || !limits_.loads_through(core, *load))
      return nullptr;
    const Value& source = *load->inputs[0];
    const bool follows_producer = source.only_feeds(*load) && source.producer != nullptr &&
                                  (is_pointwise(*source.producer) || is_core(*source.producer));
    return follows_producer ? nullptr : load;
  }

  bool emit(const std::vector<Node*>& members, bool with_load) {
    Node& root = *members.back();
    Patch patch(graph_, "fuse", root);
    RegionWriter writer(patch, limits_, root);
    const auto core = std::ranges::find_if(members, [&](const Node* n) { return is_core(*n); });
    if (core != members.end()) {
      patch.set_name((*core)->name);
      writer.add_core(**core);
      const Node* load = with_load ? find_load(**core) : nullptr;
      if (load != nullptr) writer.add_load(**core, *load);
    }
    for (const Node* member : members) {
      if (member->has(Structure::kPointwise)) writer.add_pointwise(*member);
      if (member->has(Structure::kView)) writer.add_copy(*member);
    }
    patch.replace(root.output(), writer.finish());
    return patch.apply();
  }

  Graph& graph_;
  const FusionLimits& limits_;
  NodeOrder order_;
  std::unordered_map<const Node*, const Node*> owners_;
};

}  // namespace

void fuse(Graph& graph, const FusionLimits& limits) {
  Fuser(graph, limits).run();
  graph.sweep();
}

}  // namespace linnet::passes
