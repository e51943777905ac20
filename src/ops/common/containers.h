// What the operators on sequences, optionals and subgraphs share.
#pragma once

#include <optional>
#include <string_view>

#include "ir/outline.h"
#include "ops/common/operator.h"

namespace linnet::ops {

Profile container_profile(std::string_view summary);
Profile control_profile(std::string_view summary);

// Gives `value`, which must be of that kind. `what` names it in the error.
Value* expect_container(Value* value, Container container, std::string_view what);

// With rank 0.
Value* as_condition(Builder& builder, Value* value);
Value* as_index(Builder& builder, Value* value, std::string_view what);  // int64

Value* empty_sequence(Builder& builder, const Outline& outline);

// A sequence's tensors, if the graph shows which they are. Operators then use those, and the
// sequence is dead code.
std::optional<Values> known_tensors(const Value& sequence);

// The outline of a container's tensors, with the rank of the one at `position` where theirs differ.
Outline element_outline(Builder& builder, Value* container, Value* position);

// Reads one tensor from a sequence or an optional.
Value* element_at(Builder& builder, Value* container, Value* position);

// Counts a negative position from the end. Throws unless it is then below `end`.
int64_t sequence_position(int64_t position, int64_t size, int64_t end);

}  // namespace linnet::ops
