#pragma once

#include <cstddef>
#include <limits>
#include <vector>

#include "formats/onnx/proto.h"

namespace linnet::onnx {

// A graph's names, resolved. Each tensor has a slot: first the graph's inputs, then its
// initializers, then the outputs of each node, all in the file's order.
struct Wiring {
  static constexpr size_t kNone = std::numeric_limits<size_t>::max();

  struct Node {
    std::vector<size_t> inputs;  // slots; kNone where one is left out
    size_t first_output = 0;
  };

  std::vector<Node> nodes;
  std::vector<size_t> producers;  // for each slot a node, or kNone
  std::vector<size_t> outputs;    // the slots of the graph's outputs
  std::vector<size_t> order;      // the nodes, each after its producers; the file's, if that is so

  // Throws on a cycle, and on a name that is defined twice or never.
  static Wiring of(const GraphProto& graph);
};

}  // namespace linnet::onnx
