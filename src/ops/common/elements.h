// How plain loops reach elements without being compiled once for each type: arithmetic is done in
// a wide type (double, int64_t or uint64_t), and copying needs only a size.
#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <type_traits>

#include "base/convert.h"
#include "ir/call.h"

namespace linnet::ops {

// Calls visit(Wide{}) for the wide type that holds every value of `dtype`.
template <typename Visitor>
void with_wide_type(DType dtype, Visitor visit) {
  if (is_float(dtype) || is_narrow_float(dtype)) return visit(double{});
  if (dtype == DType::kU64) return visit(uint64_t{});
  return visit(int64_t{});
}

// Calls visit(bytes), as a compile-time constant for the sizes of single elements, so that a memcpy
// of that size becomes one move.
template <typename Visitor>
void with_block_size(size_t bytes, Visitor visit) {
  switch (bytes) {
    case 1:
      return visit(std::integral_constant<size_t, 1>{});
    case 2:
      return visit(std::integral_constant<size_t, 2>{});
    case 4:
      return visit(std::integral_constant<size_t, 4>{});
    case 8:
      return visit(std::integral_constant<size_t, 8>{});
    default:
      return visit(bytes);
  }
}

// All elements, in the call's scratch memory.
template <typename Wide>
std::span<Wide> load(const Call& call, const TensorView& tensor) {
  const std::span<Wide> values = call.scratch.take<Wide>(tensor.elements());
  convert(tensor.dtype, tensor.data, 1, dtype_of<Wide>(), values.data(), tensor.elements());
  return values;
}

template <typename Wide>
void store(std::span<Wide> values, const TensorView& tensor) {
  convert(dtype_of<Wide>(), values.data(), 1, tensor.dtype, tensor.data, tensor.elements());
}

// Uninitialised.
TensorView scratch_tensor(const Call& call, DType dtype, const Shape& shape);

// A dense copy, in scratch memory, of what `strides` read from `tensor`.
TensorView rearranged(const Call& call, const TensorView& tensor, const Shape& shape,
                      const Shape& strides);

// The tensor itself if it has enough elements, and otherwise a copy in scratch memory.
TensorView broadcast_to(const Call& call, const TensorView& tensor, const Shape& shape);

// The plain loop of an operator whose output has the bytes of its first input.
void copy_input(const Call& call);

// A tensor seen as [outer, length, inner] around one axis.
struct AroundAxis {
  AroundAxis(const Shape& shape, size_t axis)
      : outer(shape.elements(0, axis)),
        length(shape[axis]),
        inner(shape.elements(axis + 1, shape.rank())) {}

  int64_t outer;
  int64_t length;
  int64_t inner;
};

// Integers wrap round, where the built-in operators would be undefined.
template <typename Wide>
using Wrapping = std::conditional_t<std::is_integral_v<Wide>, uint64_t, Wide>;

template <typename Wide>
Wide plus(Wide a, Wide b) {
  return static_cast<Wide>(static_cast<Wrapping<Wide>>(a) + static_cast<Wrapping<Wide>>(b));
}

template <typename Wide>
Wide times(Wide a, Wide b) {
  return static_cast<Wide>(static_cast<Wrapping<Wide>>(a) * static_cast<Wrapping<Wide>>(b));
}

template <typename Wide>
Wide negated(Wide a) {
  return static_cast<Wide>(-static_cast<Wrapping<Wide>>(a));
}

template <typename Wide>
Wide magnitude(Wide a) {
  // Adding zero turns -0.0 into 0.0.
  return a < Wide{0} ? negated(a) : a + Wide{0};
}

// These two give NaN if either operand is NaN.
template <typename Wide>
Wide larger(Wide a, Wide b) {
  if (a >= b) return a;
  return a < b ? b : plus(a, b);
}

template <typename Wide>
Wide smaller(Wide a, Wide b) {
  if (a <= b) return a;
  return a > b ? b : plus(a, b);
}

}  // namespace linnet::ops
