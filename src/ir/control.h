// Nodes that run graphs of their own: If and Loop.
//
// An If's inputs are its condition, and then what each branch captures. A Loop's are the limit of
// its counter, its condition, the carried values and what its body captures. That body takes the
// last two, and gives the next condition and the carried values.
#pragma once

#include <memory>
#include <optional>
#include <unordered_map>
#include <vector>

#include "base/error.h"
#include "ir/builder.h"
#include "ir/outline.h"

namespace linnet {

struct Body {
  std::unique_ptr<Graph> graph;
  std::optional<Error> failure;  // in place of a graph, for a branch that no run can take
  size_t first_input = 0;        // of the node's inputs, which from there on are the graph's
  // Symbols that take their values from the node's attribute 'sizes', from `first_size` on.
  // A Loop's first is its counter, which starts there.
  std::vector<SymbolId> parameters;
  size_t first_size = 0;
};

// The attribute 'control'.
struct Control : AttributeObject {
  std::vector<Body> bodies;  // then and else, or a Loop's one
  std::vector<Outline> results;
};

Control* control_of(const Node& node);  // null for any other kind of node
void infer_control(ShapeRule& rule);

// Thrown by decide() in a body, for a value that the graph around it cannot compute. The body must
// then be inlined.
struct UndecidableInBody {
  std::string what;
};

// The parts of a node that are gathered from its bodies.
class ControlParts {
 public:
  explicit ControlParts(Values own_inputs) : inputs_(std::move(own_inputs)) {}

  void add_failure(const Error& error);
  Values add_node(Builder& builder, std::string_view op, std::vector<Outline> results);

 private:
  friend class BodyBuilder;

  Values inputs_;
  Dims sizes_;
  std::shared_ptr<Control> control_ = std::make_shared<Control>();
};

// Builds a body. What it captures keeps its constant elements, and its sizes keep their
// expressions.
class BodyBuilder : public Builder {
 public:
  explicit BodyBuilder(Builder& outer);

  // For a Loop, before anything else. The outlines are in the outer graph's symbols.
  Dim add_counter(int64_t first);
  Value* add_carried(const Outline& outline);

  Value* capture(const Builder& owner, Value* value) override;

  // In the outer graph's symbols.
  Outline outer_outline(const Value& value) const;

  // Ends the building. The carried values must be the last inputs of `parts`.
  void finish(const Values& outputs, ControlParts& parts);

 private:
  BodyBuilder(Builder& outer, std::unique_ptr<Graph> graph);

  Tensor ask(Value* value, std::string_view what) override;
  Value* computed_outside(Value* value, int depth);

  Value* add_input(const std::string& input_name, const Outline& outline);
  Dim inner_size(const Dim& size);
  std::optional<Dim> outer_size(const Dim& size) const;

  Builder& outer_;
  Body body_;
  Dims sizes_;       // of the parameters
  Values captured_;  // of the inputs that are not carried
  std::unordered_map<const Value*, Value*> inner_values_;
  std::unordered_map<const Value*, Value*> outer_values_;
  std::unordered_map<SymbolId, Dim> inner_symbols_;
  std::unordered_map<SymbolId, Dim> outer_symbols_;
};

// A tensor whose elements are these expressions.
Value* add_sizes(Builder& builder, Dims values, Dims shape = {}, DType dtype = DType::kI64);

}  // namespace linnet
