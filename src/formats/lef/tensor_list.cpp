#include "formats/lef/tensor_list.h"

#include "base/unicode.h"
#include "ir/control.h"

namespace linnet::lef {

TensorList::TensorList(const NamedConstants& known) {
  for (const auto& [name, constant] : known) {
    names_.emplace(place_of(constant), name);
    taken_.insert(name);
  }
}

TensorList::Place TensorList::place_of(const Constant& constant) {
  const void* deferred = constant.deferred();
  return {deferred != nullptr ? deferred : constant.bytes(),
          constant.dtype(),
          {constant.shape().begin(), constant.shape().end()}};
}

std::string TensorList::add(const Constant& constant, std::string_view wish) {
  const auto [entry, is_new] = names_.try_emplace(place_of(constant));
  std::string& name = entry->second;
  if (is_new) {
    const std::string stem = to_utf8(from_utf8(wish));
    name = stem;
    for (int number = 2; !taken_.insert(name).second; ++number) {
      name = fmt::format("{}#{}", stem, number);
    }
  }
  if (positions_.emplace(name, tensors_.size()).second) tensors_.push_back({name, constant});
  return name;
}

void TensorList::find_uses(const Graph& graph, std::string_view prefix) {
  for (const Node* node : graph.nodes()) {
    for (size_t input = 0; input < node->inputs.size(); ++input) {
      const Value* value = node->inputs[input];
      if (value == nullptr || !value->constant) continue;
      const auto named = names_.find(place_of(*value->constant));
      const auto position = positions_.find(
          named != names_.end() ? named->second : fmt::format("{}{}", prefix, value->name));
      if (position == positions_.end()) continue;
      GraphTensor& tensor = tensors_[position->second];
      if (tensor.constant.shape() == value->constant->shape()) tensor.uses.push_back({node, input});
    }
    if (const Control* control = control_of(*node)) {
      for (const Body& body : control->bodies) {
        if (body.graph) find_uses(*body.graph, prefix);
      }
    }
  }
}

std::optional<Constant> TensorList::find(std::string_view name) const {
  const auto position = positions_.find(name);
  if (position == positions_.end()) return std::nullopt;
  return tensors_[position->second].constant;
}

}  // namespace linnet::lef
