#pragma once

#include <unordered_map>
#include <unordered_set>
#include <vector>

#include "ir/patch.h"

namespace linnet::passes {

// For a pass that rebuilds nodes in float32, walking forward. Each rebuilt node is followed by a
// Cast to its old type, which later nodes read past, so that most of those casts end up unread.
// It must not outlive a sweep of the graph.
class WideValues {
 public:
  // Whether the value comes from narrowed().
  bool has_wide_form(const Value* value) const { return narrowed_.contains(value); }

  // The value as float32.
  Value* widened(Builder& builder, Value* value);

  // A Cast of a float32 value that widened() will undo.
  Value* narrowed(Builder& builder, Value* wide, DType dtype);

  // Replaces the patch's anchor, `node`, by the same operator on other inputs.
  void rebuild(Patch& patch, Node& node, const Values& inputs);

  // Applies the patch. If that is refused, the values that it made are forgotten.
  bool apply(Patch& patch);

 private:
  std::unordered_set<const Value*> narrowed_;
  std::vector<const Value*> pending_;
  std::unordered_map<const Value*, Value*> wide_constants_;  // weights may be shared
};

// With no node if it has that type already.
Value* cast_to(Builder& builder, Value* value, DType dtype);

}  // namespace linnet::passes
