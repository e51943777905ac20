#pragma once

#include <optional>
#include <vector>

#include "backends/cpu/frame.h"
#include "ir/region.h"
#include "kernels/kernels.h"

namespace linnet::cpu {

// Whether the SIMD interpreter has this pointwise node, with its types.
bool can_evaluate(const Node& node);

// What a Relu or LeakyRelu does in registers; nothing for other operators.
std::optional<kernels::Activation> activation_of(const OpDef& op, const Attributes& attributes);

// A Region's store expression. As much of it as fits a kernels::Sink is done in the core's
// registers, and the rest over each finished rectangle.
class StoreProgram {
 public:
  StoreProgram(const Node& node, bool core_has_sink);

  // Fills in frame.layouts, which has room for input_count().
  void bind(Frame& frame, std::span<const int64_t> symbols) const;
  size_t input_count() const { return inputs_.size(); }

  // All but its bias and rows. In an image, the rectangle's rows are pixels, and may run on into
  // the image's next rows.
  kernels::Sink sink(const Frame& frame, const Rectangle& rectangle) const;

  bool has_rest() const { return !leaves_.empty(); }

  // The rest, in place on what the core has written.
  void finish(const kernels::KernelTable& table, const Frame& frame,
              const Rectangle& rectangle) const;

 private:
  struct Input {
    size_t position = 0;  // among the node's inputs
    AxisMap view;
  };

  // A Term that is not an operator: one of inputs_, a constant, or what the core has written.
  struct Leaf {
    Term::Kind kind = Term::Kind::kElement;
    size_t input = 0;
    float constant = 0;
  };

  Leaf leaf_of(const Term& term) const;
  size_t fill_sink(const Node& node);
  size_t add_to_sums(const Node& node);
  size_t add_activation(const Expression& expression, size_t current);
  void compile_rest(const Expression& expression, std::optional<size_t> element);
  kernels::TileInput locate(const Leaf& leaf, const Frame& frame, const Rectangle& rectangle) const;

  std::vector<Input> inputs_;

  std::vector<Leaf> addends_;
  std::optional<Leaf> scale_;
  kernels::Activation activation_;
  kernels::Opcode function_ = kernels::Opcode::kCopy;

  std::vector<Leaf> leaves_;
  std::vector<kernels::Instruction> instructions_;
};

}  // namespace linnet::cpu
