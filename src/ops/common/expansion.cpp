#include "ops/common/expansion.h"

#include <algorithm>

#include "base/error.h"
#include "ir/shape_rule.h"

namespace linnet::ops {

Value* required_input(const SourceNode& source, size_t index) {
  Value* input = optional_input(source, index);
  if (input == nullptr) fail(ErrorCode::kModel, "input {} is missing", index);
  return input;
}

Value* optional_input(const SourceNode& source, size_t index) {
  return index < source.inputs.size() ? source.inputs[index] : nullptr;
}

std::vector<int64_t> integers_or(const Attributes& attributes, std::string_view name,
                                 std::vector<int64_t> fallback) {
  return attributes.has(name) ? attributes.integers(name) : std::move(fallback);
}

int64_t axis_attribute(const SourceNode& source, int64_t fallback, size_t rank) {
  return static_cast<int64_t>(normalize_axis(source.attributes.integer("axis", fallback), rank));
}

Value* reshape(Builder& builder, Value* value, Dims shape) {
  if (shape == value->shape) return value;
  return builder.add("Reshape", {value}, {{"shape", std::move(shape)}});
}

Value* cast(Builder& builder, Value* value, DType dtype) {
  if (dtype == value->dtype) return value;
  return builder.add("Cast", {value}, {{"to", onnx_code(dtype)}});
}

Value* as_scalar(Builder& builder, Value* value, std::string_view what) {
  builder.require_equal(product(value->shape), 1, fmt::format("{} must have one element", what));
  return reshape(builder, value, {});
}

SliceOf::SliceOf(Value* input)
    : input_(input),
      starts_(input->rank(), Dim(0)),
      steps_(input->rank(), Dim(1)),
      shape_(input->shape) {}

SliceOf& SliceOf::take(size_t axis, const Dim& start, const Dim& count, const Dim& step) {
  starts_[axis] = start;
  steps_[axis] = count == 1 ? Dim(1) : step;
  shape_[axis] = count;
  return *this;
}

Value* SliceOf::add_to(Builder& builder) const {
  const SliceOf whole(input_);
  if (starts_ == whole.starts_ && steps_ == whole.steps_ && shape_ == whole.shape_) return input_;
  return builder.add("StridedSlice", {input_},
                     {{"starts", starts_}, {"steps", steps_}, {"shape", shape_}});
}

Dim position_of(const Symbols& symbols, const Dim& index, const Dim& size) {
  const Interval bounds = symbols.bounds(index);
  if (bounds.low >= 0) return index;
  if (bounds.high < 0) return index + size;
  const Dim minus_one_if_negative = symbols.min(symbols.max(index, -1), 0);
  return index - size * minus_one_if_negative;
}

}  // namespace linnet::ops
