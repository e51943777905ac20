// Pieces for OpDef::expand. Those that make a node give their input back if it would do nothing.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ir/builder.h"

namespace linnet::ops {

Value* required_input(const SourceNode& source, size_t index);
Value* optional_input(const SourceNode& source, size_t index);  // null if it is left out

// A list of constants, or `fallback` if the attribute is absent.
std::vector<int64_t> integers_or(const Attributes& attributes, std::string_view name,
                                 std::vector<int64_t> fallback);

// The `axis` attribute, made non-negative.
int64_t axis_attribute(const SourceNode& source, int64_t fallback, size_t rank);

Value* reshape(Builder& builder, Value* value, Dims shape);
Value* cast(Builder& builder, Value* value, DType dtype);

// With rank 0. Files often give a scalar the shape [1].
Value* as_scalar(Builder& builder, Value* value, std::string_view what);

// A StridedSlice in the making. It starts as all of its input.
class SliceOf {
 public:
  explicit SliceOf(Value* input);

  SliceOf& take(size_t axis, const Dim& start, const Dim& count, const Dim& step = 1);
  Value* add_to(Builder& builder) const;

 private:
  Value* input_;
  Dims starts_;
  Dims steps_;
  Dims shape_;
};

// Counts a negative index from the end.
Dim position_of(const Symbols& symbols, const Dim& index, const Dim& size);

}  // namespace linnet::ops
