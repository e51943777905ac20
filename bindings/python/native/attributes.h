// A node's attributes, between Python and C.
#pragma once

#include <deque>
#include <vector>

#include "arrays.h"
#include "linnet/graph.h"

namespace linnet::python {

// The handle of a _native.Graph.
const linnet_graph* graph_in(nb::handle graph);

// Owns all that its attributes point to.
class Attributes {
 public:
  // Each is (name, linnet_attribute_kind, value), from linnet/_attributes.py.
  explicit Attributes(nb::tuple given);

  std::vector<linnet_attribute> list;

 private:
  nb::tuple given_;
  std::deque<std::vector<int64_t>> integers_;
  std::deque<std::vector<float>> reals_;
  std::deque<std::vector<const char*>> texts_;
  std::deque<Borrowed> tensors_;
};

nb::dict attributes_to_python(const linnet_attribute* attributes, size_t count);

}  // namespace linnet::python
