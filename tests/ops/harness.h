// Builds graphs as the importer does, and runs their plain loops one by one.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.h"
#include "ir/builder.h"
#include "ops/registry.h"

namespace linnet {

using Integers = std::vector<int64_t>;

Tensor make_tensor(DType dtype, const Shape& shape, const std::vector<double>& values);
std::vector<double> doubles_of(const TensorView& tensor);
Integers integers_of(const TensorView& tensor);

// The first output of `node`. It gives values to the symbols that the node measures.
Tensor run_node(const Node& node, const std::vector<Tensor>& inputs, Integers& symbols,
                uint64_t seed = 0);

// The message of the Error that `action` throws, or "no error".
template <typename Action>
std::string error_of(Action action) {
  try {
    action();
  } catch (const Error& error) {
    return error.what();
  }
  return "no error";
}

class Harness {
 public:
  Dim size(std::string name) { return graph_.symbols().add_size(std::move(name)); }
  Value* input(Dims shape, DType dtype = DType::kF32);
  Value* input(const Tensor& tensor);  // run() feeds it these elements
  Value* integers(const Shape& shape, const Integers& values);

  // A node as a file states it, except that lists of sizes and axes are attributes already.
  Value* add(std::string_view op, Values inputs, Attributes attributes = {});
  Values add(std::string_view op, const SourceNode& source);

  // For a graph whose inputs were all given as tensors.
  Tensor run(const Value* value, uint64_t seed = 0);

  // Adds the abbreviations' values to those of the symbols. Throws if a requirement does not hold.
  Integers check_requirements(Integers symbols) const;

  Builder& builder() { return builder_; }
  const Graph& graph() const { return graph_; }

 private:
  Graph graph_{standard_ops()};
  Builder builder_{graph_};
  std::map<const Value*, Tensor> tensors_;
};

}  // namespace linnet
