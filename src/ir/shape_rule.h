#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"

namespace linnet {

// What OpDef::infer works with. Errors thrown from it get the node's name in front.
class ShapeRule {
 public:
  ShapeRule(Node& node, Symbols& symbols) : node_(node), symbols_(symbols) {}

  const Node& node() const { return node_; }
  const Attributes& attributes() const { return node_.attributes; }
  const Symbols& symbols() const { return symbols_; }
  size_t input_count() const { return node_.inputs.size(); }
  size_t output_count() const { return node_.outputs.size(); }
  bool has_input(size_t index) const { return node_.has_input(index); }
  const Value& input(size_t index) const;  // throws if it is left out

  // Every size is required not to be negative.
  void set_output(size_t index, DType dtype, Dims shape);
  // The elements of an output whose shape is constant, in row-major order.
  void set_contents(size_t index, Dims contents);

  // Each fails now if it never holds, or else in any run where it does not. `message` says what is
  // wrong; the two sizes are appended.
  void require_equal(const Dim& a, const Dim& b, std::string_view message);
  void require_at_least(const Dim& a, const Dim& b, std::string_view message);
  void require_one_or_equal(const Dim& a, const Dim& b, std::string_view message);

  // NumPy's rule, with its requirements.
  Dims broadcast(const Dims& a, const Dims& b);

  // A symbol that OpDef::measure will give a value. It ends a stage.
  Dim measured_size();
  Dim measured_integer();

 private:
  void require(Requirement::Kind kind, const Dim& a, const Dim& b, std::string_view message);
  Dim define(Dim symbol);

  Node& node_;
  Symbols& symbols_;
};

// An axis in [-rank, rank) as one in [0, rank); throws otherwise.
size_t normalize_axis(int64_t axis, size_t rank);

}  // namespace linnet
