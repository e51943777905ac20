// Walking and copying tensors whose elements are not in row-major order.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>

#include "base/shape.h"

namespace linnet {

// Advances a row-major index over the first `axes` axes; false once it has wrapped to zero.
inline bool next_index(Shape& index, const Shape& shape, size_t axes) {
  for (size_t axis = axes; axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

inline int64_t offset_of(const Shape& index, const Shape& strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.rank(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

// The index of the `flat`-th element in row-major order.
Shape unravel(int64_t flat, const Shape& shape);

// Strides that read a dense tensor of shape `from` as if broadcast to `to`.
Shape broadcast_strides(const Shape& from, const Shape& to);

// Drops axes of size 1 and joins neighbours that every operand walks as one, then pads with
// leading axes of size 1 up to `min_rank`. The order of the elements is unchanged.
void merge_axes(Shape& shape, std::span<Shape> strides, size_t min_rank);

// Strides count elements, and may be zero or negative in the source.
void copy_strided(size_t element_size, Shape shape, const void* source, const Shape& source_strides,
                  void* target, const Shape& target_strides);

}  // namespace linnet
