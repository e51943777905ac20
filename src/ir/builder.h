#pragma once

#include <list>
#include <string>
#include <string_view>

#include "ir/graph.h"

namespace linnet {

// The most elements for which a value carries symbolic contents.
inline constexpr int64_t kMaxContents = 64;

// Appends nodes to a graph, inferring each one's types, shapes and symbolic contents. A result that
// is already known comes back as a constant, with no node: later shapes may depend on it.
// Errors do not name the node, which the caller knows better.
class Builder {
 public:
  explicit Builder(Graph& graph) : graph_(graph) {}
  virtual ~Builder() = default;
  Builder(const Builder&) = delete;
  Builder& operator=(const Builder&) = delete;

  const OpSet& ops() const { return graph_.ops(); }
  const Symbols& symbols() const { return graph_.symbols(); }

  // The name that the next nodes get.
  void set_name(std::string name) { name_ = std::move(name); }
  const std::string& name() const { return name_; }

  // A node in canonical form.
  Value* add(std::string_view op, Values inputs, Attributes attributes = {});
  Values add(const OpDef& op, Values inputs, Attributes attributes, size_t output_count);

  // A node as a model file states it: through OpDef::expand, if there is one.
  Values add_source(const OpDef& op, const SourceNode& source);

  Value* constant(Constant constant);
  Value* constant(Tensor tensor) { return constant(Constant(std::move(tensor))); }
  Value* scalar(DType dtype, double value);

  // For expansions: as ShapeRule's.
  void require_equal(const Dim& a, const Dim& b, std::string_view message);
  void require_at_least(const Dim& a, const Dim& b, std::string_view message);

  // For expansions: a small tensor or a size that a rank, an axis or the like hangs on. If it is
  // not constant, the model is compiled for each value that it turns out to have, so prefer to stay
  // symbolic. `what` names it in messages: "'scales'".
  Tensor decide(Value* value, std::string_view what);
  int64_t decide(const Dim& size, std::string_view what);

  // A value of `owner`, which is this builder or one that it builds a body for, as one of its own.
  virtual Value* capture(const Builder& owner, Value* value);

  // The constants that were added since the last call.
  Values take_new_constants();

 protected:
  // What decide() gives for a value that is not constant. Here it throws.
  virtual Tensor ask(Value* value, std::string_view what);

  // Takes over a finished node.
  virtual void place(std::list<Node>& nodes);

  Graph& graph() const { return graph_; }

 private:
  void require(Requirement::Kind kind, const Dim& a, const Dim& b, std::string_view message);

  Graph& graph_;
  std::string name_;
  Values new_constants_;
};

}  // namespace linnet
