#include "base/strided.h"

#include <algorithm>
#include <array>
#include <cstring>

namespace linnet {
namespace {

// The last two axes are plain loops, so that short rows do not pay for the index arithmetic.
template <typename Element>
void copy_elements(const Shape& shape, const void* source, const Shape& from, void* target,
                   const Shape& to) {
  constexpr int64_t kSize = sizeof(Element);
  constexpr int64_t kShortestBlockCopy = 8;
  const size_t row = shape.rank() - 2;
  const size_t column = row + 1;
  const int64_t columns = shape[column];
  const int64_t in_step = from[column] * kSize;
  const int64_t out_step = to[column] * kSize;
  const bool dense = in_step == kSize && out_step == kSize && columns >= kShortestBlockCopy;
  Shape index = Shape::filled(shape.rank(), 0);
  do {
    const int64_t in_offset = offset_of(index, from);
    const int64_t out_offset = offset_of(index, to);
    for (int64_t r = 0; r < shape[row]; ++r) {
      const auto* in = static_cast<const std::byte*>(source) + (in_offset + r * from[row]) * kSize;
      auto* out = static_cast<std::byte*>(target) + (out_offset + r * to[row]) * kSize;
      if (dense) {
        std::memcpy(out, in, columns * kSize);
        continue;
      }
      for (int64_t c = 0; c < columns; ++c)
        std::memcpy(out + c * out_step, in + c * in_step, kSize);
    }
  } while (next_index(index, shape, row));
}

}  // namespace

Shape unravel(int64_t flat, const Shape& shape) {
  Shape index = shape;
  for (size_t axis = shape.rank(); axis-- > 0;) {
    index[axis] = flat % shape[axis];
    flat /= shape[axis];
  }
  return index;
}

Shape broadcast_strides(const Shape& from, const Shape& to) {
  const Shape dense = from.strides();
  Shape strides = Shape::filled(to.rank() - from.rank(), 0);
  for (size_t axis = 0; axis < from.rank(); ++axis) {
    strides.push_back(from[axis] == 1 ? 0 : dense[axis]);
  }
  return strides;
}

void merge_axes(Shape& shape, std::span<Shape> strides, size_t min_rank) {
  size_t kept = 0;
  for (size_t axis = 0; axis < shape.rank(); ++axis) {
    const int64_t size = shape[axis];
    if (size == 1) continue;
    const bool joins = kept > 0 && std::ranges::all_of(strides, [&](const Shape& operand) {
                         return operand[kept - 1] == operand[axis] * size;
                       });
    if (joins) {
      shape[kept - 1] *= size;
    } else {
      shape[kept++] = size;
    }
    for (Shape& operand : strides) operand[kept - 1] = operand[axis];
  }
  const auto finish = [&](Shape& values, int64_t padding) {
    Shape result = Shape::filled(min_rank - std::min(min_rank, kept), padding);
    for (size_t axis = 0; axis < kept; ++axis) result.push_back(values[axis]);
    values = result;
  };
  finish(shape, 1);
  for (Shape& operand : strides) finish(operand, 0);
}

void copy_strided(size_t element_size, Shape shape, const void* source, const Shape& source_strides,
                  void* target, const Shape& target_strides) {
  if (shape.elements() == 0) return;
  std::array strides = {source_strides, target_strides};
  merge_axes(shape, strides, 2);
  switch (element_size) {
    case 1:
      return copy_elements<uint8_t>(shape, source, strides[0], target, strides[1]);
    case 2:
      return copy_elements<uint16_t>(shape, source, strides[0], target, strides[1]);
    case 4:
      return copy_elements<uint32_t>(shape, source, strides[0], target, strides[1]);
    default:
      return copy_elements<uint64_t>(shape, source, strides[0], target, strides[1]);
  }
}

}  // namespace linnet
