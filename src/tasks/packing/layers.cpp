#include "tasks/packing/layers.h"

#include <algorithm>
#include <map>
#include <optional>
#include <ranges>
#include <set>

#include "ir/control.h"

namespace linnet::packing {
namespace {

using Role = Layer::Role;

// All that these nodes depend on. It goes no further than a node that `stops`, which it includes.
template <typename Stops>
std::set<const Node*> ancestors_of(std::vector<const Node*> pending, const Stops& stops) {
  std::set<const Node*> found;
  while (!pending.empty()) {
    const Node* node = pending.back();
    pending.pop_back();
    if (node == nullptr || !found.insert(node).second || stops(node)) continue;
    for (const Value* input : node->inputs) {
      if (input != nullptr) pending.push_back(input->producer);
    }
  }
  return found;
}

std::set<const Node*> ancestors_of(std::vector<const Node*> nodes) {
  return ancestors_of(std::move(nodes), [](const Node*) { return false; });
}

// The constant behind an input whose columns lie along `axis`, through casts and changes of shape.
// `keeps_steps` is cleared if its steps of depth are then in another order.
std::optional<Layer::Part> part_of(const Value* value, size_t axis, bool& keeps_steps) {
  if (value == nullptr) return std::nullopt;
  const auto comes_from = [&](std::string_view op) {
    return value->producer != nullptr && value->producer->is(op);
  };
  for (; comes_from("Cast") || comes_from("Transpose"); value = value->producer->inputs[0]) {
    if (comes_from("Cast")) continue;
    axis = value->producer->attributes.integers("perm")[axis];
    keeps_steps = keeps_steps && value->rank() == 2;
  }
  const std::optional<Shape> shape = value->static_shape();
  while (comes_from("Cast") || comes_from("Reshape")) value = value->producer->inputs[0];
  if (!shape || !value->constant || !is_codable(*value->constant)) return std::nullopt;
  return Layer::Part{*value->constant, MatrixLayout::along(*shape, axis)};
}

std::vector<Layer> layers_of(const Node& node) {
  std::vector<Layer> layers;
  const auto add = [&](Role role, size_t input, size_t axis) {
    bool is_in_order = role != Role::kTable;
    const std::optional<Layer::Part> part = part_of(node.inputs[input], axis, is_in_order);
    if (part) layers.push_back({role, {*part}, is_in_order ? &node : nullptr});
    return part.has_value();
  };
  const auto rank_of = [&](size_t input) { return node.inputs[input]->rank(); };
  if (node.is("linnet.Linear")) {
    const size_t axis = node.attributes.integer("depth_first", 0) != 0 ? 1 : 0;
    Layer layer = {Role::kLinear, {}, &node};
    bool is_in_order = true;
    for (const Value* input : node.inputs | std::views::drop(1)) {
      if (const auto part = part_of(input, axis, is_in_order)) layer.parts.push_back(*part);
    }
    if (!layer.parts.empty()) layers.push_back(layer);
  } else if (node.is("MatMul")) {
    if (rank_of(1) >= 2 && add(rank_of(1) == 2 ? Role::kMatMul : Role::kOther, 1, rank_of(1) - 1)) {
      if (rank_of(1) > 2) layers.back().node = nullptr;
    } else if (rank_of(0) >= 2 && add(Role::kOther, 0, rank_of(0) - 2)) {
      layers.back().node = nullptr;
    }
  } else if (node.is("Conv")) {
    add(node.attributes.integer("group") == 1 ? Role::kConvolution : Role::kOther, 1, 0);
  } else if (node.is("ConvTranspose")) {
    add(Role::kOther, 1, node.attributes.integer("group") == 1 ? 1 : 0);
  } else if (node.is("Recurrence")) {
    add(Role::kOther, 1, 2);  // a recurrent layer's other weights are a MatMul's
  } else if (node.is("Gather") && rank_of(0) >= 2) {
    add(Role::kTable, 0, node.attributes.integer("axis", 0));
  }
  return layers;
}

class Finder {
 public:
  void search(const Graph& graph, bool is_body) {
    for (const Node* node : graph.nodes()) {
      for (Layer& layer : layers_of(*node)) {
        if (layer.role != Role::kTable) products_.insert(node);
        if (is_body) layer.node = nullptr;
        add(std::move(layer), *node);
      }
      const Control* control = control_of(*node);
      if (control == nullptr) continue;
      for (const Body& body : control->bodies) {
        if (body.graph) search(*body.graph, true);
      }
    }
  }

  std::vector<Layer> finish(const Graph& graph) && {
    std::vector<const Node*> ends;
    for (const GraphOutput& output : graph.outputs()) ends.push_back(output.value->producer);
    const auto last =
        ancestors_of(ends, [&](const Node* node) { return products_.contains(node); });
    const std::vector<Node*> roundings = length_roundings(graph);
    const auto before_lengths = ancestors_of({roundings.begin(), roundings.end()});
    for (const auto& [node, index] : readers_) {
      layers_[index].is_last |= products_.contains(node) && last.contains(node);
      layers_[index].sets_lengths |= before_lengths.contains(node);
    }
    return std::move(layers_);
  }

 private:
  // Of two readers, a product decides over a table, and otherwise the first.
  void add(Layer layer, const Node& reader) {
    layer.is_table = layer.role == Role::kTable;
    const auto known = owners_.find(identity_of(layer.parts.front().weights));
    if (known != owners_.end() && layer.parts.size() == 1) {
      Layer& earlier = layers_[known->second];
      const bool is_table = earlier.is_table || layer.is_table;
      if (earlier.role == Role::kTable) {
        earlier = std::move(layer);
      } else if (!layer.is_table) {
        earlier.node = nullptr;
      }
      earlier.is_table = is_table;
      readers_.emplace_back(&reader, known->second);
      return;
    }
    std::erase_if(layer.parts, [&](const Layer::Part& part) {
      return !owners_.emplace(identity_of(part.weights), layers_.size()).second;
    });
    if (layer.parts.empty()) return;
    readers_.emplace_back(&reader, layers_.size());
    layers_.push_back(std::move(layer));
  }

  std::vector<Layer> layers_;
  std::map<const void*, size_t> owners_;
  std::vector<std::pair<const Node*, size_t>> readers_;
  std::set<const Node*> products_;
};

}  // namespace

bool is_codable(const Constant& tensor) {
  const DType type = tensor.dtype();
  return (type == DType::kF32 || type == DType::kF16 || type == DType::kBF16) &&
         tensor.shape().elements() > 0;
}

const void* identity_of(const Constant& tensor) {
  if (tensor.deferred() != nullptr) return tensor.deferred();
  return tensor.bytes();
}

int64_t Layer::columns() const {
  int64_t count = 0;
  for (const Part& part : parts) count += part.layout.columns;
  return count;
}

int64_t Layer::elements() const { return columns() * depth(); }

std::vector<Layer> find_layers(const Graph& graph) {
  Finder finder;
  finder.search(graph, false);
  return std::move(finder).finish(graph);
}

std::vector<Node*> length_roundings(const Graph& graph) {
  std::vector<Node*> nodes = graph.nodes();
  std::vector<const Node*> measuring;
  std::ranges::copy_if(nodes, std::back_inserter(measuring),
                       [](const Node* node) { return !node->measured.empty(); });
  const std::set<const Node*> before_sizes = ancestors_of(measuring);
  std::erase_if(nodes, [&](const Node* node) {
    return !(node->is("Ceil") || node->is("Floor") || node->is("Round")) ||
           !before_sizes.contains(node);
  });
  return nodes;
}

}  // namespace linnet::packing
