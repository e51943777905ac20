// A graph that a function builds from a checkpoint's tensors.
#pragma once

#include <functional>
#include <memory>

#include "formats/model_source.h"
#include "models/architecture.h"

namespace linnet::models {

// The graph's inputs, with a way to find them by name.
struct GraphInputs {
  Expr operator[](std::string_view name) const;  // null if the run leaves it out

  Builder& builder;
  const Values& all;
};

struct Weights {
  // `config` stands for all that the architecture was read from.
  static Weights open(const ModelPath& folder, const std::string& config, std::string prefix,
                      std::string storage);

  ModelPath folder;
  std::shared_ptr<const NamedConstants> tensors;
  std::string prefix;
  std::string storage;
  std::string identity;  // of the tensors and the config
};

using OutputAdder = std::function<Outputs(const Layers&, const GraphInputs&)>;

// Each size of an output is fixed, or else one of an input's. `variant` tells apart all the graphs
// that are built from one checkpoint with one storage.
std::shared_ptr<const ModelSource> built_source(Weights weights, std::string variant,
                                                std::vector<DeclaredPort> inputs,
                                                OutputAdder add_outputs);

}  // namespace linnet::models
