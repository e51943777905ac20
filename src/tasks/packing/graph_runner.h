#pragma once

#include <algorithm>
#include <span>
#include <string>
#include <vector>

#include "base/error.h"
#include "engine/backends.h"
#include "engine/compile.h"
#include "runtime/session.h"
#include "tasks/packing/samples.h"

namespace linnet::packing {

// Runs samples through a graph that has been edited, and so is no Model.
class GraphRunner {
 public:
  GraphRunner(Graph graph, ThreadPool& pool)
      : names_(input_names(graph)), session_(compile(std::move(graph), *open_backend({})), pool) {}

  // `more` are the graph's last inputs.
  std::span<const TensorView> run(const Sample& sample, std::span<const Tensor> more = {}) {
    inputs_.clear();
    for (const std::string& name : std::span(names_).first(names_.size() - more.size())) {
      const auto found = std::ranges::find(sample.inputs, name, &NamedTensor::name);
      if (found == sample.inputs.end())
        fail(ErrorCode::kInvalidArgument, "a sample lacks the input '{}'", name);
      inputs_.push_back(found->tensor);
    }
    for (const Tensor& tensor : more)
      inputs_.push_back({tensor.dtype, {tensor.elements()}, tensor.data});
    return session_.run(inputs_);
  }

 private:
  static std::vector<std::string> input_names(const Graph& graph) {
    std::vector<std::string> names;
    for (const Value* input : graph.inputs()) names.push_back(input->name);
    return names;
  }

  std::vector<std::string> names_;
  Session session_;
  std::vector<TensorView> inputs_;
};

}  // namespace linnet::packing
