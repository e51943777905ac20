#include "ops/common/checks.h"

#include <algorithm>
#include <numeric>

#include "base/error.h"

namespace linnet::ops {
namespace {

struct Verdict {
  bool allowed;
  std::string_view expected;
};

Verdict judge(DType dtype, Types types) {
  switch (types) {
    case Types::kNumbers:
      return {is_float(dtype) || is_integer(dtype),
              is_narrow(dtype) ? "a wider number type" : "a number type"};
    case Types::kNumbersOrBool:
      return {dtype == DType::kBool || judge(dtype, Types::kNumbers).allowed,
              is_narrow(dtype) ? "a wider number type, or bool" : "a number type or bool"};
    case Types::kAllFloats:
      return {is_float(dtype) || is_narrow_float(dtype), "a floating-point type"};
    case Types::kIntegers:
      return {is_integer(dtype), "an integer type of 8 bits or more"};
    case Types::kBytes:
      return {dtype == DType::kI8 || dtype == DType::kU8, "int8 or uint8"};
    case Types::kStrings:
      return {dtype == DType::kString, "string"};
    case Types::kFloats:
      return {is_float(dtype),
              is_narrow_float(dtype) ? "a wider floating-point type" : "a floating-point type"};
    case Types::kIndices:
      return {dtype == DType::kI32 || dtype == DType::kI64, "int32 or int64"};
    case Types::kBool:
      return {dtype == DType::kBool, "bool"};
    case Types::kAny:
      break;
  }
  return {true, {}};
}

}  // namespace

DType input_type(const ShapeRule& rule, size_t index, Types allowed) {
  const DType dtype = rule.input(index).dtype;
  const Verdict verdict = judge(dtype, allowed);
  if (!verdict.allowed) {
    fail(ErrorCode::kModel, "input {} is {}, but must be {}", index, name_of(dtype),
         verdict.expected);
  }
  return dtype;
}

DType common_type(const ShapeRule& rule, Types allowed, size_t first) {
  const DType dtype = input_type(rule, first, allowed);
  for (size_t index = first + 1; index < rule.input_count(); ++index) {
    if (rule.has_input(index) && rule.input(index).dtype != dtype) {
      fail(ErrorCode::kModel, "input {} is {} and input {} is {}, but they must have the same type",
           first, name_of(dtype), index, name_of(rule.input(index).dtype));
    }
  }
  return dtype;
}

DType type_attribute(const Attributes& attributes, std::string_view name) {
  const int64_t code = attributes.integer(name);
  const std::optional<DType> dtype = dtype_from_onnx(code);
  if (!dtype) {
    fail(ErrorCode::kNotImplemented, "'{}' names ONNX element type {}, which is not supported",
         name, code);
  }
  return *dtype;
}

void check_rank_at_least(const Value& value, size_t rank, std::string_view what) {
  if (value.rank() < rank) {
    fail(ErrorCode::kModel, "{} must have rank {} or more, not {}", what, rank, value.rank());
  }
}

void check_count(size_t count, size_t expected, std::string_view attribute) {
  if (count != expected) {
    fail(ErrorCode::kModel, "'{}' must have length {}, not {}", attribute, expected, count);
  }
}

void require_broadcasts_to(ShapeRule& rule, const Dims& from, const Dims& to,
                           std::string_view what) {
  if (from.size() > to.size()) {
    fail(ErrorCode::kModel, "{} has more axes than the input", what);
  }
  const std::string message = fmt::format("{} does not broadcast to the input's shape", what);
  for (size_t axis = 0; axis < from.size(); ++axis) {
    rule.require_one_or_equal(from[axis], to[to.size() - from.size() + axis], message);
  }
}

std::vector<int64_t> normalize_axes(std::span<const int64_t> axes, size_t rank) {
  std::vector<int64_t> result;
  for (const int64_t given : axes) {
    const auto axis = static_cast<int64_t>(normalize_axis(given, rank));
    if (std::ranges::count(result, axis) > 0) {
      fail(ErrorCode::kModel, "axis {} is named twice", axis);
    }
    result.push_back(axis);
  }
  return result;
}

std::vector<int64_t> all_axes(size_t rank) {
  std::vector<int64_t> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

size_t canonical_axis(int64_t axis, size_t rank) {
  if (axis < 0) fail(ErrorCode::kModel, "axis {} is negative in a canonical node", axis);
  return normalize_axis(axis, rank);
}

void check_pad(int64_t pad) {
  if (pad < -kMaxElements || pad > kMaxElements) {
    fail(ErrorCode::kModel, "the pad {} is beyond 2^40, the limit", pad);
  }
}

void check_constant_pads(const Dims& pads) {
  for (const Dim& pad : pads) check_pad(pad.constant().value_or(0));
}

Dims sizes_between(const Dims& shape, size_t first, size_t last) {
  const auto part = std::span(shape).subspan(first, last - first);
  return {part.begin(), part.end()};
}

Dims joined(Dims front, const Dims& back) {
  front.insert(front.end(), back.begin(), back.end());
  return front;
}

}  // namespace linnet::ops
