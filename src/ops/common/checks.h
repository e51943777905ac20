// Checks of types, ranks and attributes, with the same words for every operator.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "ir/shape_rule.h"

namespace linnet::ops {

// The largest stride, dilation or step that is used as it is: times a size, it still fits 64 bits.
inline constexpr int64_t kMaxStep = int64_t{1} << 20;

// Only kAny has strings, and only it and kAllFloats have narrow types.
enum class Types : uint8_t {
  kAny,  // for operators that move elements without looking at them
  kNumbers,
  kNumbersOrBool,
  kFloats,
  kAllFloats,
  kIntegers,
  kIndices,
  kBytes,  // int8 and uint8
  kBool,
  kStrings,
};

// The type of input `index`, which must be among `allowed`.
DType input_type(const ShapeRule& rule, size_t index, Types allowed);

// The type that the inputs from `first` on must share. Those left out do not count.
DType common_type(const ShapeRule& rule, Types allowed, size_t first = 0);

// The type whose ONNX code is in an attribute.
DType type_attribute(const Attributes& attributes, std::string_view name);

void check_rank_at_least(const Value& value, size_t rank, std::string_view what);
void check_count(size_t count, size_t expected, std::string_view attribute);

// Requires that `from` broadcasts to `to` without changing it.
void require_broadcasts_to(ShapeRule& rule, const Dims& from, const Dims& to,
                           std::string_view what);

// Non-negative, in the given order. Throws if one is out of range or repeated.
std::vector<int64_t> normalize_axes(std::span<const int64_t> axes, size_t rank);
std::vector<int64_t> all_axes(size_t rank);

// An axis of a canonical node, where negative ones are gone.
size_t canonical_axis(int64_t axis, size_t rank);

// Throws on a pad so large that arithmetic on positions could overflow.
void check_pad(int64_t pad);
void check_constant_pads(const Dims& pads);

// The sizes of axes [first, last).
Dims sizes_between(const Dims& shape, size_t first, size_t last);
Dims joined(Dims front, const Dims& back);

}  // namespace linnet::ops
