#include "ir/axis_map.h"

#include "base/checked.h"

namespace linnet {

AxisMap AxisMap::transposing(std::span<const int64_t> permutation) {
  AxisMap map{.starts = Dims(permutation.size(), 0)};
  for (const int64_t source : permutation) map.axes.push_back({static_cast<int>(source)});
  return map;
}

AxisMap AxisMap::broadcasting(const Dims& from, const Dims& to) {
  AxisMap map{.axes = std::vector<Axis>(to.size()), .starts = Dims(from.size(), 0)};
  const size_t added = to.size() - from.size();
  for (size_t source = 0; source < from.size(); ++source) {
    const Dim& size = from[source];
    Axis& axis = map.axes[added + source];
    if (size == to[added + source]) {
      axis = {static_cast<int>(source)};
    } else if (size != 1) {
      axis = {static_cast<int>(source), min(size - 1, 1)};
    }
  }
  return map;
}

AxisMap AxisMap::after(const AxisMap& inner) const {
  AxisMap map{.starts = inner.starts};
  for (size_t middle = 0; middle < starts.size(); ++middle) {
    const Axis& below = inner.axes[middle];
    if (below.source < 0) continue;
    map.starts[below.source] = map.starts[below.source] + starts[middle] * below.step;
  }
  for (const Axis& axis : axes) {
    if (axis.source < 0 || inner.axes[axis.source].source < 0) {
      map.axes.emplace_back();
    } else {
      const Axis& below = inner.axes[axis.source];
      map.axes.push_back({below.source, axis.step * below.step});
    }
  }
  return map;
}

bool AxisMap::keeps_positions(size_t axis) const {
  return axes[axis].source >= 0 && axes[axis].step == 1 && starts[axes[axis].source] == 0;
}

AxisMap::Layout AxisMap::evaluate(const Shape& source, std::span<const int64_t> symbols) const {
  const Shape dense = source.strides();
  Layout layout;
  for (size_t axis = 0; axis < starts.size(); ++axis) {
    layout.offset =
        checked_add(layout.offset, checked_multiply(starts[axis].evaluate(symbols), dense[axis]));
  }
  for (const Axis& axis : axes) {
    const int64_t step = axis.source < 0 ? 0 : axis.step.evaluate(symbols);
    // A step that leaves the source is never taken, and may be too large to multiply.
    const bool taken = step != 0 && step <= source[axis.source] && step >= -source[axis.source];
    layout.strides.push_back(taken ? step * dense[axis.source] : 0);
  }
  return layout;
}

}  // namespace linnet
