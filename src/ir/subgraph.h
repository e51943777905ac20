#pragma once

#include <cstddef>
#include <optional>

#include "ir/builder.h"

namespace linnet {

// A graph attribute as a model file states it. It is valid only during its node's expansion.
class Subgraph : public AttributeObject {
 public:
  virtual size_t input_count() const = 0;
  virtual size_t output_count() const = 0;
  virtual std::optional<size_t> declared_rank(size_t input) const = 0;

  // Adds its nodes, and gives its outputs. `builder` is the expansion's own, or a BodyBuilder below
  // that. Throws if the number of inputs is wrong.
  virtual Values add_to(Builder& builder, const Values& inputs) const = 0;
};

}  // namespace linnet
