#pragma once

#include <functional>
#include <list>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "ir/attributes.h"
#include "ir/op_def.h"
#include "ir/symbols.h"

namespace linnet {

struct Outline;
struct Region;

// Time, in the layout [batch, time, channels].
inline constexpr size_t kChainAxis = 1;

// A tensor, assigned once.
struct Value {
  std::string name;  // the model's name for it, if it has one
  DType dtype = DType::kF32;
  Dims shape;
  std::optional<Constant> constant;
  // The elements, if there are few and all are integers known from shapes alone. A float tensor
  // has them when cast from such integers: its elements are these, rounded to its type.
  std::optional<Dims> contents;

  // Set by a change of layout: Transpose(this, name_permutation) is the value called `name`.
  std::vector<int64_t> name_permutation;

  Node* producer = nullptr;  // null for inputs and constants
  std::vector<Node*> users;  // once for each use
  bool is_output = false;

  // Set if this is a sequence or an optional. It then has its elements' type, and rank 0.
  std::shared_ptr<const Outline> container;

  size_t rank() const { return shape.size(); }
  std::optional<Shape> static_shape() const;
  // The only element of a constant, if this is one with a single element.
  std::optional<double> scalar() const;
  // Its size with a middling value for every symbol, for decisions made before any is known.
  double typical_bytes() const;
  // Whether `node` is all that reads it.
  bool only_feeds(const Node& node) const;
};

struct Node {
  const OpDef* op = nullptr;
  std::string name;
  Values inputs;  // null where an optional one is left out
  std::vector<std::unique_ptr<Value>> outputs;
  Attributes attributes;
  std::vector<SymbolId> measured;  // the symbols that op->measure defines

  std::shared_ptr<const Region> region;  // what a fused node is made of

  // Neighbours with the same non-zero number run depth-first, a range of kChainAxis at a time.
  // Only the last one's output is stored whole.
  int chain = 0;

  // A size depends on its result, so a small error could change the shape of an output.
  bool exact = false;

  // Removed nodes stay in the list until Graph::sweep, so that passes can edit as they walk.
  bool removed = false;
  std::list<Node>::iterator position;

  bool is(std::string_view op_name) const { return op->name == op_name; }
  bool has(Structure structure) const { return op->profile.computation_structures.has(structure); }
  bool allows(Preservation preservation) const;
  Access access(size_t input, size_t axis) const;

  bool has_input(size_t index) const { return index < inputs.size() && inputs[index] != nullptr; }
  Value* output(size_t index = 0) const { return outputs[index].get(); }
  bool is_unread() const;
  std::string label() const;  // "Conv '/dec/conv_pre'"

  // Every Dim that running it evaluates.
  void for_each_dim(const std::function<void(const Dim&)>& visit) const;
};

struct GraphOutput {
  std::string name;
  Value* value = nullptr;
};

// A rewrite that was applied, or refused and why.
struct Rewrite {
  std::string rule;
  std::string node;
  std::string refusal;            // empty if applied
  EnumSet<Preservation> needed;   // the classes that it relies on
  EnumSet<Preservation> lacking;  // those of them that refused it
};

// Nodes in an order that can run: each after the producers of its inputs and of its symbols.
// A Builder adds nodes; after that, only a Patch changes them.
class Graph {
 public:
  explicit Graph(const OpSet& ops) : ops_(&ops) {}

  // Each size is a constant or a symbol from symbols().add_size.
  Value* add_input(std::string name, DType dtype, Dims shape);
  Value* add_constant(Constant constant);
  void add_output(std::string name, Value* value);

  const OpSet& ops() const { return *ops_; }
  Symbols& symbols() { return symbols_; }
  const Symbols& symbols() const { return symbols_; }
  const Values& inputs() const { return inputs_; }
  const std::vector<GraphOutput>& outputs() const { return outputs_; }
  const std::vector<Rewrite>& rewrites() const { return rewrites_; }

  // The nodes at this moment. The pointers stay valid until sweep().
  std::vector<Node*> nodes() const;

  // Frees removed nodes and unused constants.
  void sweep();

 private:
  friend class Builder;
  friend class Patch;

  // Moves `nodes` in before `position`, and makes them users of their inputs.
  void insert(std::list<Node>::iterator position, std::list<Node>& nodes);

  const OpSet* ops_;
  Symbols symbols_;
  std::list<Node> nodes_;
  std::list<Value> graph_inputs_;
  std::list<Value> constants_;
  Values inputs_;
  std::vector<GraphOutput> outputs_;
  std::vector<Rewrite> rewrites_;
};

}  // namespace linnet
