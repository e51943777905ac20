#pragma once

#include <map>
#include <set>
#include <tuple>

#include "formats/lef/graph.h"

namespace linnet::lef {

// Gathers the tensors of a graph that is being stored, and gives each a name of its own.
class TensorList {
 public:
  explicit TensorList(const NamedConstants& known = {});

  // The name that these very elements have, or else get: `wish`, with a number if that is taken.
  std::string add(const Constant& constant, std::string_view wish);

  // Notes the nodes of this graph and of its bodies that read each tensor. A constant is known by
  // its memory, or else by its name after `prefix`.
  void find_uses(const Graph& graph, std::string_view prefix = {});

  std::optional<Constant> find(std::string_view name) const;
  std::vector<GraphTensor> take() { return std::move(tensors_); }

 private:
  using Place = std::tuple<const void*, DType, std::vector<int64_t>>;
  static Place place_of(const Constant& constant);

  std::vector<GraphTensor> tensors_;
  std::map<Place, std::string> names_;
  std::set<std::string> taken_;
  std::map<std::string, size_t, std::less<>> positions_;  // in tensors_
};

}  // namespace linnet::lef
