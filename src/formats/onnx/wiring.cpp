#include "formats/onnx/wiring.h"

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
      const std::vector<size_t>& inputs = wiring.nodes[visit.node].reads;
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

void define_names(const GraphProto& graph, Wiring& wiring) {
  wiring.slots.reserve(graph.inputs.size() + graph.initializers.size() + graph.nodes.size());
  const auto define = [&](std::string_view name, size_t producer) {
    if (!name.empty() && !wiring.slots.emplace(name, wiring.producers.size()).second) {
      fail(ErrorCode::kModel, "the name '{}' is defined twice", name);
    }
    wiring.producers.push_back(producer);
  };

  for (const ValueInfoProto& input : graph.inputs) {
    if (input.name.empty()) fail(ErrorCode::kModel, "an input has no name");
    define(input.name, Wiring::kNone);
  }
  for (const TensorProto& initializer : graph.initializers) define(initializer.name, Wiring::kNone);
  wiring.nodes.resize(graph.nodes.size());
  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    wiring.nodes[index].first_output = wiring.producers.size();
    for (const std::string_view name : graph.nodes[index].outputs) define(name, index);
  }
}

}  // namespace

size_t Wiring::find(std::string_view name) const {
  const auto found = slots.find(name);
  return found == slots.end() ? kNone : found->second;
}

Wiring Wiring::of(const GraphProto& graph, bool may_capture, const Subgraphs& subgraphs) {
  Wiring wiring;
  define_names(graph, wiring);
  const auto resolve = [&](std::string_view name) {
    const size_t slot = wiring.find(name);
    if (slot != kNone || name.empty() || !may_capture) return slot;
    wiring.slots.emplace(name, wiring.producers.size());
    wiring.producers.push_back(kNone);
    wiring.captures.push_back(name);
    return wiring.producers.size() - 1;
  };

  for (size_t index = 0; index < graph.nodes.size(); ++index) {
    const NodeProto& node = graph.nodes[index];
    std::vector<size_t>& reads = wiring.nodes[index].reads;
    reads.reserve(node.inputs.size());
    for (const std::string_view name : node.inputs) {
      reads.push_back(resolve(name));
      if (reads.back() == kNone && !name.empty()) {
        fail(ErrorCode::kModel, "{}: nothing defines its input '{}'", node.label(), name);
      }
    }
    // A name that nothing defines is a fault only if its subgraph is ever imported.
    for (const std::string_view message : node.graphs) {
      for (const std::string_view name : subgraphs(message).captures)
        reads.push_back(resolve(name));
    }
  }
  for (const ValueInfoProto& output : graph.outputs) {
    const size_t slot = resolve(output.name);
    if (slot == kNone) fail(ErrorCode::kModel, "nothing defines the output '{}'", output.name);
    wiring.outputs.push_back(slot);
  }

  wiring.order = sort_nodes(graph, wiring);
  return wiring;
}

}  // namespace linnet::onnx
