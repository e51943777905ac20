#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace linnet {

// One step of a scalar expression.
struct Term {
  enum class Kind : uint8_t {
    kElement,   // what the expression is attached to: the element loaded, or the core's result
    kInput,     // an input of the node
    kConstant,  // the same at every position
    kApply,     // a pointwise operator
  };

  Kind kind = Kind::kElement;
  DType dtype = DType::kF32;

  size_t input = 0;  // kInput; no two terms share one
  AxisMap view;      // kInput: from a position of the node's output to one of that input
  double constant = 0;
  const OpDef* op = nullptr;
  Attributes attributes;
  std::vector<size_t> operands;  // kApply: earlier terms
};

// The last term is the result.
using Expression = std::vector<Term>;

// A fused group: at most one heavy operator, the core, with scalar expressions on its loads and
// stores. The node has the core's attributes, and its inputs begin with the core's.
struct Region {
  // An input that the core reads in place of a sliced, transposed or broadcast copy.
  struct View {
    AxisMap map;
    Dims shape;
  };

  const OpDef* core = nullptr;
  std::vector<std::optional<View>> core_inputs;  // one for each input that the core can have
  Expression load;   // on the core's input 0, before any padding; empty if there is none
  Expression store;  // never empty
  EnumSet<Preservation> preservation_classes;  // those that all members have
};

// The operator of nodes that hold a Region. It has no plain loop: backends lower it.
const OpDef& region_op();

// What a backend can lower, and so how far fusion and tiling may go.
class FusionLimits {
 public:
  virtual ~FusionLimits() = default;

  // Whether a pointwise or view node can be part of a store expression.
  virtual bool evaluates(const Node& node) const = 0;
  // Whether a contraction or reduction can be a core.
  // A Region with a core gives the core's own type.
  virtual bool hosts(const Node& node) const = 0;
  // Whether a core can apply a pointwise node of one input as it loads.
  virtual bool loads_through(const Node& core, const Node& pointwise) const = 0;
  virtual bool reads_views(const Node& core) const = 0;
  // Whether a Region can compute any range of kChainAxis from just the rows that it reads.
  virtual bool runs_ranges(const Node& region) const = 0;

  virtual size_t max_members() const = 0;
  // Whether storing it whole would push it out of the close caches.
  virtual bool is_worth_tiling(const Value& value) const = 0;
};

}  // namespace linnet
