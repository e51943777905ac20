#pragma once

#include <cstdint>
#include <map>
#include <span>
#include <string>
#include <vector>

#include "formats/onnx/library.h"
#include "formats/onnx/tensors.h"
#include "ir/builder.h"

namespace linnet::onnx {

// What all the translators of one import share.
struct Translation {
  const ModelFile& file;
  Library& library;
  TensorReader& tensors;
  std::string prefix;       // of the names of nodes and values
  int64_t first_index = 0;  // added to each SourceNode::index
  int64_t nodes = 0;        // translated so far
  int depth = 0;
};

// Throws an error that lists every operator of the model that `ops` lacks.
[[noreturn]] void refuse_unknown_operators(const Library& library, const OpSet& ops);

// Adds the nodes of one graph to a builder: the main graph, a subgraph, or a function for one call.
class Translator {
 public:
  Translator(Translation& translation, Builder& builder);  // of the main graph

  // Gives a value to an input, or to an initializer in place of its own.
  void bind(std::string_view name, Value* value);

  Values translate();  // the outputs

 private:
  class Closure;

  // An attribute, and where the names in it resolve if it is a graph.
  struct BoundAttribute {
    AttributeProto proto;
    Translator* origin = nullptr;
  };

  // What the main graph or a function call shares with its subgraphs.
  struct Frame {
    std::span<const OpsetProto> opsets;
    std::map<std::string_view, BoundAttribute> attributes;
    std::string prefix;  // of the nodes' names
  };

  struct Slot {
    Value* value = nullptr;
    size_t readers_left = 0;
    bool is_owned = false;  // a constant that no other slot holds
  };

  Translator(Translation& translation, Builder& builder, const GraphProto& source,
             const Wiring& wiring, Translator* outer, Frame frame);

  static Values translate_nested(Translator& nested, const Values& inputs);

  void add_node(size_t index);
  Values add_operator(size_t index, const Values& inputs);
  bool set_attributes(const NodeProto& node, const OpDef& op,
                      Attributes& attributes);  // any graphs?
  Values call(const NodeProto& node, const FunctionProto& function, const Values& inputs);
  std::vector<BoundAttribute> attributes_of(const NodeProto& node);
  int64_t opset_of(std::string_view domain) const;

  Value* value_at(size_t slot);
  Value* captured(std::string_view name);
  void own_new_constants(size_t index, const Values& results);
  void release_unread(const Wiring::Node& wires, const Values& results);

  bool is_main() const { return &source_ == &translation_.file.graph; }

  Translation& translation_;
  Builder& builder_;
  const GraphProto& source_;
  const Wiring& wiring_;
  Translator* outer_;  // null unless this is a subgraph
  Frame frame_;
  std::vector<Slot> slots_;
};

}  // namespace linnet::onnx
