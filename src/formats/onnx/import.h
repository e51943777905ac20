#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "ir/graph.h"

namespace linnet {

// An input or output as the file declares it.
struct DeclaredTensor {
  std::string name;
  DType dtype = DType::kF32;
  std::string shape;  // "[batch, 80]", or "[...]" if the rank is open
};

// An input that must be known before a graph can be built.
struct NeededInput {
  std::string name;
  bool elements = false;  // its elements decide axes or a rank; otherwise only its shape is needed
};

struct ImportedModel {
  std::vector<DeclaredTensor> inputs;  // without those that have an initializer
  std::vector<DeclaredTensor> outputs;
  std::vector<NeededInput> needed;
  std::optional<Graph> graph;  // absent if something in `needed` is not known
  std::vector<std::string> warnings;
};

// Reads an ONNX file in place; the graph's constants keep the mapping alive. Errors name the file.
//
// Nearly all models give a graph at once, for all sizes. One that takes its axes as an input, or
// leaves an input's rank open, reports that in `needed`. Import it again with a run's inputs as
// `known`: the graph then holds for all runs that agree in what `needed` lists. It keeps all
// inputs.
ImportedModel import_onnx(const std::filesystem::path& path, const OpSet& ops,
                          std::span<const NamedTensor> known = {});

}  // namespace linnet
