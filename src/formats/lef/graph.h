// Takes a model apart into a graph to store and the tensors that it names.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "formats/lef/provider.h"
#include "formats/model_source.h"
#include "formats/safetensors.h"

namespace linnet {
class OnnxSource;
}

namespace linnet::lef {

struct GraphTensor {
  struct Use {
    const Node* node = nullptr;  // of the ImportedModel's graph, or of a body within it
    size_t input = 0;
  };

  std::string name;
  Constant constant;
  std::vector<Use> uses;  // none for one that is only an output or an attribute
};

struct GraphParts {
  StoredGraph graph;
  std::vector<GraphTensor> tensors;  // in the order of their first use, each name once
};

// The canonical form of a model, which the caller has simplified.
//
// A constant that shares its memory, type and shape with one of `known` takes that name, and no
// other takes a name in `known`. The rest keep the model's names, or are named after their first
// user, so that two models of one architecture agree.
//
// Gives nothing, with the reason in `obstacle`, for a model that this form cannot hold: one that
// has no graph until it runs, an operator with tables of its own, or an input with a default.
// (Erase such inputs from `model.inputs` to make them the constants that they are in its graph.)
std::optional<GraphParts> store_graph(const ImportedModel& model, const NamedConstants& known = {},
                                      std::string* obstacle = nullptr);

// Any ONNX model as it is, but with its initializers, and its other large or external tensors,
// moved out. Their names begin with `prefix`. If `imported` comes from `source`, the tensors get
// the uses that they have in its graph.
GraphParts store_onnx(const OnnxSource& source, const ImportedModel* imported = nullptr,
                      std::string_view prefix = {});

}  // namespace linnet::lef
