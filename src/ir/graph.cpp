#include "ir/graph.h"

#include <algorithm>

#include "base/convert.h"
#include "base/error.h"
#include "ir/builder.h"
#include "ir/region.h"

namespace linnet {
namespace {

std::optional<Dims> contents_of(const Constant& constant) {
  const int64_t count = constant.shape().elements();
  const bool is_whole = is_integer(constant.dtype()) || constant.dtype() == DType::kBool;
  if (!is_whole || count > kMaxContents) return std::nullopt;
  const Tensor tensor = constant.load();
  Dims contents;
  for (int64_t i = 0; i < count; ++i) {
    const auto element = read_as<int64_t>(tensor.dtype, tensor.data, i);
    if (element < 0 && tensor.dtype == DType::kU64) return std::nullopt;
    contents.emplace_back(element);
  }
  return contents;
}

void for_each_dim_of(const AxisMap& map, const std::function<void(const Dim&)>& visit) {
  for (const Dim& start : map.starts) visit(start);
  for (const AxisMap::Axis& axis : map.axes) visit(axis.step);
}

}  // namespace

std::optional<Shape> Value::static_shape() const {
  Shape sizes;
  for (const Dim& dim : shape) {
    const auto size = dim.constant();
    if (!size) return std::nullopt;
    sizes.push_back(*size);
  }
  return sizes;
}

std::optional<double> Value::scalar() const {
  if (!constant || constant->shape().elements() != 1 || dtype == DType::kString)
    return std::nullopt;
  return read_as<double>(dtype, constant->load().data);
}

double Value::typical_bytes() const {
  constexpr int64_t kTypicalLength = 256;
  auto bytes = static_cast<double>(size_of(dtype));
  for (size_t axis = 0; axis < rank(); ++axis) {
    // An open first axis, with others after it, is nearly always a batch of one.
    if (axis == 0 && rank() > 1 && !shape[0].is_constant()) continue;
    SymbolId last = 0;
    shape[axis].for_each_symbol([&](SymbolId id) { last = std::max(last, id); });
    try {
      const std::vector<int64_t> symbols(last + 1, kTypicalLength);
      bytes *= static_cast<double>(std::max<int64_t>(shape[axis].evaluate(symbols), 1));
    } catch (const Error&) {
      bytes *= static_cast<double>(kMaxElements);
    }
  }
  return bytes;
}

bool Value::only_feeds(const Node& node) const {
  return !is_output && std::ranges::all_of(users, [&](const Node* user) { return user == &node; });
}

bool Node::allows(Preservation preservation) const {
  return (region ? region->preservation_classes : op->profile.preservation_classes)
      .has(preservation);
}

Access Node::access(size_t input, size_t axis) const {
  return op->profile.access != nullptr ? op->profile.access(*this, input, axis) : Access::whole();
}

bool Node::is_unread() const {
  return std::ranges::all_of(
      outputs, [](const auto& value) { return value->users.empty() && !value->is_output; });
}

std::string Node::label() const {
  const std::string_view kind = region && region->core != nullptr ? region->core->name : op->name;
  return name.empty() ? std::string(kind) : fmt::format("{} '{}'", kind, name);
}

void Node::for_each_dim(const std::function<void(const Dim&)>& visit) const {
  for (const auto& value : outputs) std::ranges::for_each(value->shape, visit);
  for (const auto& [key, attribute] : attributes.entries()) {
    if (const auto* dims = std::get_if<Dims>(&attribute)) std::ranges::for_each(*dims, visit);
  }
  if (!region) return;
  for (const Term& term : region->store) for_each_dim_of(term.view, visit);
  for (const auto& view : region->core_inputs) {
    if (!view) continue;
    for_each_dim_of(view->map, visit);
    std::ranges::for_each(view->shape, visit);
  }
}

Value* Graph::add_input(std::string name, DType dtype, Dims shape) {
  inputs_.push_back(&graph_inputs_.emplace_back(Value{std::move(name), dtype, std::move(shape)}));
  return inputs_.back();
}

Value* Graph::add_constant(Constant constant) {
  Value& value = constants_.emplace_back();
  value.dtype = constant.dtype();
  value.shape.assign(constant.shape().begin(), constant.shape().end());
  value.contents = contents_of(constant);
  value.constant = std::move(constant);
  return &value;
}

void Graph::add_output(std::string name, Value* value) {
  value->is_output = true;
  outputs_.push_back({std::move(name), value});
}

std::vector<Node*> Graph::nodes() const {
  std::vector<Node*> live;
  live.reserve(nodes_.size());
  for (const Node& node : nodes_) {
    if (!node.removed) live.push_back(&*node.position);
  }
  return live;
}

void Graph::sweep() {
  nodes_.remove_if([](const Node& node) { return node.removed; });
  constants_.remove_if([](const Value& value) { return value.users.empty() && !value.is_output; });
}

void Graph::insert(std::list<Node>::iterator position, std::list<Node>& nodes) {
  for (auto node = nodes.begin(); node != nodes.end(); ++node) {
    node->position = node;
    for (Value* input : node->inputs) {
      if (input != nullptr) input->users.push_back(&*node);
    }
  }
  nodes_.splice(position, nodes);
}

}  // namespace linnet
