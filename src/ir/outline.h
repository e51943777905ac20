#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "ir/sequence.h"
#include "ir/shape_rule.h"

namespace linnet {

// What several tensors have in common: a container's elements, or all that a branch or an
// iteration may give. Its Dims serve only while the graph is built, so passes leave them alone.
struct Outline {
  enum class Rank : uint8_t {
    kNoTensors,  // an empty container
    kShared,
    kMixed,
  };

  Container container = Container::kNone;
  DType dtype = DType::kF32;
  Rank rank = Rank::kShared;
  std::vector<std::optional<Dim>> sizes;  // if the rank is shared; absent where they differ

  static Outline of(const Value& value);
  static Outline of_empty(Container container, DType dtype = DType::kF32);

  Outline as(Container other) const;
  Outline with_sizes(const std::function<std::optional<Dim>(const Dim&)>& replacement) const;

  bool operator==(const Outline& other) const = default;
};

// What covers both. Nothing does if they are different containers, or tensors of different ranks.
// Throws if their element types differ.
std::optional<Outline> join(const Outline& a, const Outline& b);

// A tensor's open sizes become measured symbols, in the order of their axes.
void set_output(ShapeRule& rule, size_t index, const Outline& outline);

// An attribute that states a type.
struct OutlineAttribute : AttributeObject {
  explicit OutlineAttribute(Outline stated) : outline(std::move(stated)) {}

  Outline outline;
};

inline Container container_of(const Value& value) {
  return value.container ? value.container->container : Container::kNone;
}

}  // namespace linnet
