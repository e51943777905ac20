#pragma once

#include <cstddef>
#include <functional>
#include <limits>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "formats/onnx/proto.h"

namespace linnet::onnx {

// A graph's names, resolved. Each tensor has a slot: first the graph's inputs, then its
// initializers, then the outputs of each node, all in the file's order, and last what it
// captures from the graphs around it.
struct Wiring {
  static constexpr size_t kNone = std::numeric_limits<size_t>::max();

  struct Node {
    // Slots: its inputs, with kNone where one is left out, and then what its subgraphs capture.
    std::vector<size_t> reads;
    size_t first_output = 0;
  };

  std::vector<Node> nodes;
  std::vector<size_t> producers;  // for each slot a node, or kNone
  std::vector<size_t> outputs;    // the slots of the graph's outputs
  std::vector<size_t> order;      // the nodes, each after its producers; the file's, if that is so
  std::vector<std::string_view> captures;  // the names of the last slots
  std::unordered_map<std::string_view, size_t> slots;

  size_t first_capture() const { return producers.size() - captures.size(); }
  size_t find(std::string_view name) const;  // kNone if it has no slot

  // The wiring of a GraphProto message within a node.
  using Subgraphs = std::function<const Wiring&(std::string_view message)>;

  // Throws on a cycle, and on a name that is defined twice or, unless it may be captured, never.
  static Wiring of(const GraphProto& graph, bool may_capture, const Subgraphs& subgraphs);
};

}  // namespace linnet::onnx
