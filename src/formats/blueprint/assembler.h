#pragma once

#include <string>
#include <vector>

#include "formats/blueprint/blueprint.h"
#include "ops/common/expr.h"

namespace linnet::blueprint {

using ops::Expr;

// Adds a blueprint's nodes to a graph, at their declared shapes. The virtual functions are those in
// which a graph that takes a few tokens at a time differs.
class Assembler {
 public:
  // `storage` is that of linnet.Linear, or empty to keep the weights as they are.
  Assembler(const Blueprint& blueprint, Builder& builder, std::string storage = "");
  virtual ~Assembler() = default;
  Assembler(const Assembler&) = delete;
  Assembler& operator=(const Assembler&) = delete;

  const Blueprint& blueprint() const { return blueprint_; }
  Builder& builder() const { return builder_; }

  // An input that is not bound holds zeros, or counts if it is `positions`.
  void bind(TensorId id, Value* value) { values_[id] = value; }

  // These add the nodes whose results are not bound. Errors name the node.
  void add_all();
  void add_needed_for(const std::vector<TensorId>& wanted);

  virtual Expr value(TensorId id);  // in its own type
  virtual Dims shape(TensorId id) const;
  // `x`, which is the tensor `id`, ready to broadcast to `result`.
  virtual Expr aligned(const Expr& x, TensorId id, TensorId result);
  // From rows that hold Q, K and V in turn, [batch, time, 3 * width], to [batch, time, width].
  virtual Expr attend_causally(const Expr& packed, int64_t heads, float scale);

  // As float32, and rounded to its codes if `reader` runs in 8 bits.
  Expr real(TensorId id, const NodeInfo& reader);
  std::string storage_for(const NodeInfo& node) const;

 protected:
  virtual void add(const NodeInfo& node);

 private:
  const Blueprint& blueprint_;
  Builder& builder_;
  std::string storage_;
  const NodeInfo* last_dense_ = nullptr;
  Values values_;
  std::vector<bool> is_rounded_;  // for each tensor
};

}  // namespace linnet::blueprint
