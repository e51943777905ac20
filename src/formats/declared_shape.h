// The shape that a model declares for an input or output, and its text form.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/shape.h"

namespace linnet {

struct DeclaredSize {
  std::optional<int64_t> fixed;
  std::string name;  // open sizes with one name are equal; empty if it has none

  // An open size. Placeholders such as "?", "None" and "-1" count as no name.
  static DeclaredSize open(std::string_view label);
};

struct DeclaredShape {
  bool has_rank = false;
  std::vector<DeclaredSize> sizes;

  std::string to_string() const;  // "[batch, ?, 80]", or "[...]" if the rank is open
  static DeclaredShape parse(std::string_view text);  // what to_string wrote

  // Whether the rank and the fixed sizes agree.
  bool admits(const Shape& shape) const;
};

}  // namespace linnet
