// A graph that a function builds from a checkpoint's tensors.
#pragma once

#include <filesystem>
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
  static Weights open(const std::filesystem::path& folder, std::string prefix, std::string storage);

  std::string name;  // for errors
  std::shared_ptr<const NamedConstants> tensors;
  std::string prefix;
  std::string storage;
};

using OutputAdder = std::function<Outputs(const Layers&, const GraphInputs&)>;

// Each size of an output is fixed, or else one of an input's.
std::shared_ptr<const ModelSource> built_source(Weights weights, std::vector<DeclaredPort> inputs,
                                                OutputAdder add_outputs);

}  // namespace linnet::models
