#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "base/shape.h"
#include "ir/dim.h"

namespace linnet {

// Reads a source tensor without moving it: any mix of slicing, transposing and broadcasting.
// Position i of an axis is position start + i * step of its source axis.
struct AxisMap {
  struct Axis {
    int source = -1;  // -1: every position reads the same elements
    Dim step = 1;

    bool operator==(const Axis&) const = default;
  };

  std::vector<Axis> axes;  // one per axis of the result
  Dims starts;             // one per axis of the source

  static AxisMap transposing(std::span<const int64_t> permutation);
  // NumPy's rule. A size that may turn out to be 1 gets a step that is then 0.
  static AxisMap broadcasting(const Dims& from, const Dims& to);

  // This map, when its source is itself read through `inner`.
  AxisMap after(const AxisMap& inner) const;

  // Whether position i of `axis` is position i of some source axis.
  bool keeps_positions(size_t axis) const;

  // In elements of a dense source.
  struct Layout {
    int64_t offset = 0;
    Shape strides;
  };
  Layout evaluate(const Shape& source, std::span<const int64_t> symbols) const;

  bool operator==(const AxisMap&) const = default;
};

}  // namespace linnet
