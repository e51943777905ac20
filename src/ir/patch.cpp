#include "ir/patch.h"

#include <algorithm>

#include "base/error.h"
#include "ir/region.h"

namespace linnet {
namespace {

// Returns the producers of its inputs, which may now be unread too.
std::vector<Node*> detach(Node& node) {
  node.removed = true;
  std::vector<Node*> producers;
  for (Value* input : node.inputs) {
    if (input == nullptr) continue;
    std::erase(input->users, &node);
    if (input->producer != nullptr) producers.push_back(input->producer);
  }
  return producers;
}

}  // namespace

Patch::Patch(Graph& graph, std::string rule, Node& anchor)
    : Builder(graph), rule_(std::move(rule)), anchor_(anchor) {
  set_name(anchor.name);
}

void Patch::needs(const Node& node, Preservation preservation) {
  needed_.add(preservation);
  if (node.allows(preservation)) return;
  lacking_.add(preservation);
  if (!refusal_.empty()) return;
  refusal_ = fmt::format("{} lacks the class {}", node.label(), name_of(preservation));
}

void Patch::replace(Value* old, Value* fresh) {
  Dims shape = old->shape;
  if (substitution_) {
    for (Dim& size : shape) size = size.substitute(substitution_);
  }
  if (refusal_.empty() && (old->dtype != fresh->dtype || shape != fresh->shape)) {
    refusal_ = fmt::format("{}{} is not known to be {}{}", name_of(fresh->dtype),
                           symbols().to_string(fresh->shape), name_of(old->dtype),
                           symbols().to_string(old->shape));
  }
  replacements_.emplace_back(old, fresh);
}

void Patch::remove(Node& node) {
  if (refusal_.empty() && !node.is_unread()) refusal_ = node.label() + " is still read";
  removals_.push_back(&node);
}

Value* Patch::add_region(Region region, Values inputs, Attributes attributes) {
  Node& node = added_.emplace_back();
  node.op = &region_op();
  node.name = name();
  node.inputs = std::move(inputs);
  node.attributes = std::move(attributes);
  node.region = std::make_shared<const Region>(std::move(region));
  const Value& like = *anchor_.output();
  node.outputs.push_back(
      std::make_unique<Value>(Value{.dtype = like.dtype, .shape = like.shape, .producer = &node}));
  return node.output();
}

void Patch::chain(std::vector<Node*> members, int number) {
  chain_members_ = std::move(members);
  chain_number_ = number;
}

void Patch::substitute(std::function<Dim(SymbolId)> replacement) {
  substitution_ = std::move(replacement);
}

bool Patch::apply() {
  graph().rewrites_.push_back({rule_, anchor_.label(), refusal_, needed_, lacking_});
  if (!refusal_.empty()) return false;

  std::vector<Node*> candidates;
  for (Node& node : added_) {
    node.exact = anchor_.exact;
    candidates.push_back(&node);
  }
  // The added nodes are not users yet, so they keep reading the old values.
  for (const auto& [old, fresh] : replacements_) {
    redirect(old, fresh);
    if (old->producer != nullptr) candidates.push_back(old->producer);
  }
  graph().insert(anchor_.position, added_);
  for (Node* node : removals_) {
    const std::vector<Node*> producers = detach(*node);
    candidates.insert(candidates.end(), producers.begin(), producers.end());
  }
  remove_unread(std::move(candidates));

  for (Node* member : chain_members_) {
    member->chain = chain_number_;
    graph().nodes_.splice(anchor_.position, graph().nodes_, member->position);
  }
  if (substitution_) apply_substitution();
  return true;
}

void Patch::place(std::list<Node>& nodes) { added_.splice(added_.end(), nodes); }

void Patch::redirect(Value* old, Value* fresh) {
  if (old == fresh) return;
  for (Node* user : std::exchange(old->users, {})) {
    *std::ranges::find(user->inputs, old) = fresh;
    fresh->users.push_back(user);
  }
  if (std::exchange(old->is_output, false)) {
    fresh->is_output = true;
    for (GraphOutput& output : graph().outputs_) {
      if (output.value == old) output.value = fresh;
    }
  }
  if (fresh->name.empty()) {
    fresh->name = old->name;
    fresh->name_permutation = old->name_permutation;
  }
}

void Patch::remove_unread(std::vector<Node*> candidates) {
  while (!candidates.empty()) {
    Node* node = candidates.back();
    candidates.pop_back();
    if (node->removed || !node->measured.empty() || !node->is_unread()) continue;
    const std::vector<Node*> producers = detach(*node);
    candidates.insert(candidates.end(), producers.begin(), producers.end());
  }
}

void Patch::apply_substitution() {
  const auto rewrite = [this](Dims& dims) {
    for (Dim& dim : dims) {
      bool changes = false;
      dim.for_each_symbol([&](SymbolId id) { changes |= substitution_(id).as_symbol() != id; });
      if (changes) dim = dim.substitute(substitution_);
    }
  };
  for (Node* node : graph().nodes()) {
    for (const auto& value : node->outputs) {
      rewrite(value->shape);
      if (value->contents) rewrite(*value->contents);
    }
    for (const auto& [key, attribute] : node->attributes.entries()) {
      if (!std::holds_alternative<Dims>(attribute)) continue;
      Dims dims = std::get<Dims>(attribute);
      rewrite(dims);
      node->attributes.set(key, std::move(dims));
    }
  }
  graph().symbols().substitute(substitution_);
}

}  // namespace linnet
