// The operators that a stored graph may hold. They are part of the format: an entry may gain an
// attribute in a new minor version, but must keep its name and its meaning for ever.
#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "ir/op_def.h"

namespace linnet::lef {

enum class AttributeKind : uint8_t {
  kInt,
  kFlag,  // an integer that is 0 or 1
  kFloat,
  kString,
  kInts,
  kSizes,  // integers that may depend on symbols
  kFloats,
  kStrings,
  kType,  // an OutlineAttribute
};

struct StoredOperator {
  struct Attribute {
    std::string_view name;
    AttributeKind kind;
  };

  std::string_view name;
  Arity inputs;  // those past the least may be left out, unless there may be any number
  Arity outputs;
  std::vector<Attribute> attributes;

  const Attribute* find_attribute(std::string_view attribute) const;
};

// Sorted by name.
std::span<const StoredOperator> stored_operators();
const StoredOperator* find_stored_operator(std::string_view name);

}  // namespace linnet::lef
