// Which tensors of a float graph a static quantisation turns into 8-bit codes.
#pragma once

#include <unordered_map>
#include <vector>

#include "ir/graph.h"

namespace linnet::packing {

// A tensor is rounded where a layer reads it, and further back for as long as integer kernels can
// make it from other codes. So a result that only float work reads, such as the logits, is never
// rounded.
struct CodePlan {
  struct Site {
    Value* value = nullptr;
    size_t group = 0;  // tensors that are only moved into each other share a scale
  };

  // Nodes marked exact are left alone.
  explicit CodePlan(const Graph& graph);

  std::vector<Node*> layers;  // Conv and MatMul, with constant float32 weights
  size_t groups = 0;
  std::vector<Site> sites;  // each once; among them, the input of every layer

  // Those that are rounded as they are made, for all readers.
  std::vector<const Value*> results;
  // Those that are made as floats, and so are rounded only for these inputs of these nodes.
  std::unordered_map<const Node*, std::vector<size_t>> rounded_inputs;
};

// Of a layer's input and of its result.
inline size_t channel_axis(const Node& layer, const Value& value) {
  return layer.is("Conv") ? 1 : value.rank() - 1;
}

}  // namespace linnet::packing
