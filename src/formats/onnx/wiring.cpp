#include "formats/onnx/wiring.h"

#include <unordered_map>

#include "base/error.h"

namespace linnet::onnx {
namespace {

// Depth first, with a stack of our own: a chain may be a million nodes long.
std::vector<size_t> sort_nodes(const GraphProto& graph, const Wiring& wiring) {
  enum class State : uint8_t { kUnseen, kOnStack, kPlaced };
  struct Visit {
    size_t node;
    size_t next_input;
  };

  std::vector<State> states(wiring.nodes.size(), State::kUnseen);
  std::vector<Visit> stack;
  const auto reach = [&](size_t node) {
    if (node == Wiring::kNone || states[node] == State::kPlaced) return;
    if (states[node] == State::kOnStack) {
      fail(ErrorCode::kModel, "{}: it depends on its own output, so the graph has a cycle",
           graph.nodes[node].label());
    }
    states[node] = State::kOnStack;
    stack.push_back({node, 0});
  };

  std::vector<size_t> order;
  for (size_t root = 0; root < wiring.nodes.size(); ++root) {
    reach(root);
    while (!stack.empty()) {
      Visit& visit = stack.back();
      const std::vector<size_t>& inputs = wiring.nodes[visit.node].inputs;
      if (visit.next_input < inputs.size()) {
        const size_t slot = inputs[visit.next_input++];
        if (slot != Wiring::kNone) reach(wiring.producers[slot]);
      } else {
        states[visit.node] = State::kPlaced;
        order.push_back(visit.node);
        stack.pop_back();
      }
    }
  }
  return order;
}

}  // namespace

Wiring Wiring::of(const GraphProto& graph) {
  Wiring wiring;
  std::unordered_map<std::string_view, size_t> slots;
  slots.reserve(graph.inputs.size() + graph.initializers.size() + graph.nodes.size());
  const auto define = [&](std::string_view name, size_t producer) {
    if (!name.empty() && !slots.emplace(name, wiring.producers.size()).second) {
      fail(ErrorCode::kModel, "the name '{}' is defined twice", name);
    }
    wiring.producers.push_back(producer);
  };

  for (const ValueInfoProto& input : graph.inputs) {
    if (input.name.empty()) fail(ErrorCode::kModel, "an input has no name");
    define(input.name, kNone);
  }
  for (const TensorProto& initializer : graph.initializers) define(initializer.name, kNone);
  wiring.nodes.resize(graph.nodes.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    wiring.nodes[index].first_output = wiring.producers.size();
    for (const std::string_view name : graph.nodes[index].outputs) define(name, index);
  }

  const auto find = [&](std::string_view name) {
    const auto found = slots.find(name);
    return found == slots.end() ? kNone : found->second;
  };
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const NodeProto& node = graph.nodes[index];
    wiring.nodes[index].inputs.reserve(node.inputs.size());
    for (const std::string_view name : node.inputs) {
      const size_t slot = find(name);
      if (slot == kNone && !name.empty()) {
        fail(ErrorCode::kModel, "{}: nothing defines its input '{}'", node.label(), name);
      }
      wiring.nodes[index].inputs.push_back(slot);
    }
  }
  for (const ValueInfoProto& output : graph.outputs) {
    const size_t slot = find(output.name);
    if (slot == kNone) fail(ErrorCode::kModel, "nothing defines the output '{}'", output.name);
    wiring.outputs.push_back(slot);
  }

  wiring.order = sort_nodes(graph, wiring);
  return wiring;
}

}  // namespace linnet::onnx
