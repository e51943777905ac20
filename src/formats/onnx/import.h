#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "formats/onnx/ports.h"
#include "ir/graph.h"

namespace linnet {

struct ImportedModel {
  std::vector<DeclaredPort> inputs;  // those with a default come last
  std::vector<DeclaredPort> outputs;
  std::optional<Graph> graph;  // its inputs are those of inputs_for()
  std::vector<std::string> warnings;

  // If there is no graph: what only a run can tell, as "'axes' of the node 'sum'".
  std::string undecided;
  // Unless that is an input's rank: a graph with the model's inputs, whose one output it is.
  std::optional<Graph> question;
};

// Reads an ONNX file in place; the graph's constants keep the mapping alive. Errors name the file.
//
// Nearly all models give a graph at once, for all sizes. For one whose ranks or axes depend on the
// run, import it again with that run's inputs as `known`, and with the answers to its questions so
// far. The graph then holds for all runs that have the same inputs_for() and the same answers.
ImportedModel import_onnx(const std::filesystem::path& path, const OpSet& ops,
                          std::span<const NamedTensor> known = {},
                          std::span<const Tensor> answers = {});

}  // namespace linnet
