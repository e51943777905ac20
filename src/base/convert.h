// Conversion between element types. Plain loops compute in one of three wide types (double,
// int64_t, uint64_t) and convert at the edges, so no operator is compiled once per element type.
#pragma once

#include <cstdint>
#include <type_traits>

#include "base/dtype.h"

namespace linnet {

// Converts `count` elements, reading every `source_stride`-th and writing them densely.
// Floats round to nearest even. Float to integer truncates, saturates at 64 bits and maps NaN to
// 0; integers wrap when narrowed; anything but zero is true. Narrow floats saturate. Strings
// convert only to strings: anything else throws.
void convert(DType source_type, const void* source, int64_t source_stride, DType target_type,
             void* target, int64_t count);

template <typename T>
constexpr DType dtype_of() {
  if constexpr (std::is_same_v<T, float>) return DType::kF32;
  if constexpr (std::is_same_v<T, double>) return DType::kF64;
  if constexpr (std::is_same_v<T, int64_t>) return DType::kI64;
  return DType::kU64;
}

// Element `index` of an array of `dtype`, as float, double, int64_t or uint64_t.
template <typename T>
T read_as(DType dtype, const void* data, int64_t index = 0) {
  T value{};
  const auto* element = static_cast<const char*>(data) + index * int64_t(size_of(dtype));
  convert(dtype, element, 1, dtype_of<T>(), &value, 1);
  return value;
}

}  // namespace linnet
