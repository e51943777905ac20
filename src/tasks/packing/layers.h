// Finds the nodes of a graph that apply weights, and what each does with them.
#pragma once

#include <string>
#include <vector>

#include "ir/coded_elements.h"
#include "ir/graph.h"
#include "tasks/packing/input_moments.h"

namespace linnet::packing {

// Weights that are coded together: one tensor, or the joined matrices of a Linear.
struct Layer {
  enum class Role : uint8_t { kLinear, kMatMul, kConvolution, kOther, kTable };

  struct Part {
    Constant weights;
    MatrixLayout layout;
    std::string name;  // in the package, once that is known
  };

  int64_t elements() const;
  int64_t columns() const;
  int64_t depth() const { return parts.front().layout.depth(); }

  Role role = Role::kOther;
  std::vector<Part> parts;
  // Its only product, if that is in the main graph and reads the steps of depth in their order.
  const Node* node = nullptr;
  Compensation compensation;
  double pruning = 0;         // the share of its blocks that are to go
  bool is_table = false;      // whatever else reads it, a Gather takes its columns
  bool is_last = false;       // no other layer comes between it and an output
  bool sets_lengths = false;  // one of length_roundings() depends on it
};

// Whether it has elements, of a type that the codings take.
bool is_codable(const Constant& tensor);

// Equal for the copies of a Constant.
const void* identity_of(const Constant& tensor);

// In the order of their nodes, bodies included. Each constant is in one layer at most.
std::vector<Layer> find_layers(const Graph& graph);

// The nodes that round to whole numbers on which a size depends, as a voice's durations are.
std::vector<Node*> length_roundings(const Graph& graph);

}  // namespace linnet::packing
