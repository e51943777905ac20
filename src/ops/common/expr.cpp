#include "ops/common/expr.h"

#include <algorithm>

namespace linnet::ops {

Expr Expr::require_rank(size_t rank, std::string_view what) const {
  if (value_->rank() != rank) {
    fail(ErrorCode::kModel, "{} must have rank {}, not {}", what, rank, value_->rank());
  }
  return *this;
}

Expr Expr::require_shape(const Dims& shape, std::string_view what) const {
  require_rank(shape.size(), what);
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (size(axis) == shape[axis]) continue;
    builder_->require_equal(size(axis), shape[axis],
                            fmt::format("axis {} of {} has the wrong size", axis, what));
  }
  return *this;
}

Expr Expr::require_broadcasts_to(const Dims& shape, std::string_view what) const {
  if (value_->rank() > shape.size()) {
    fail(ErrorCode::kModel, "{} must have rank {} or less, not {}", what, shape.size(),
         value_->rank());
  }
  for (size_t axis = 0; axis < value_->rank(); ++axis) {
    const Dim& full = shape[shape.size() - value_->rank() + axis];
    builder_->require_equal(broadcast(size(axis), full), full,
                            fmt::format("axis {} of {} does not broadcast", axis, what));
  }
  return *this;
}

Expr Expr::require_type(DType dtype, std::string_view what) const {
  if (value_->dtype != dtype) {
    fail(ErrorCode::kModel, "{} must be {}, not {}", what, name_of(dtype), name_of(value_->dtype));
  }
  return *this;
}

Expr Expr::require_float(std::string_view what) const {
  if (!is_float(value_->dtype)) {
    fail(ErrorCode::kModel, "{} must have a floating-point type, not {}", what,
         name_of(value_->dtype));
  }
  return *this;
}

Expr Expr::require_integer(std::string_view what) const {
  if (!is_integer(value_->dtype)) {
    fail(ErrorCode::kModel, "{} must have an integer type, not {}", what, name_of(value_->dtype));
  }
  return *this;
}

Expr Expr::require_below(const Dim& end, std::string_view what) const {
  return require_integer(what)
      .cast(DType::kI64)
      .apply("CheckRange", {{"end", Dims{end}}, {"what", std::string(what)}});
}

Expr Expr::apply(std::string_view op, Attributes attributes) const {
  return {*builder_, builder_->add(op, {value_}, std::move(attributes))};
}

Expr Expr::apply(std::string_view op, Value* second, Attributes attributes) const {
  return {*builder_, builder_->add(op, {value_, second}, std::move(attributes))};
}

Expr Expr::choose(Value* if_true, Value* if_false) const {
  return {*builder_, builder_->add("Where", {value_, if_true, if_false})};
}

Expr Expr::scalar(double number) const {
  return {*builder_, builder_->scalar(value_->dtype, number)};
}

Expr Expr::cast(DType dtype) const { return {*builder_, ops::cast(*builder_, value_, dtype)}; }

Expr Expr::widened() const {
  if (value_ == nullptr || value_->dtype == DType::kF64) return *this;
  return is_float(value_->dtype) || is_narrow_float(value_->dtype) ? cast(DType::kF32) : *this;
}

Expr Expr::reshape(Dims shape) const {
  return {*builder_, ops::reshape(*builder_, value_, std::move(shape))};
}

Expr Expr::unsqueeze(size_t axis) const {
  Dims shape = value_->shape;
  shape.insert(shape.begin() + static_cast<int64_t>(axis), Dim(1));
  return reshape(std::move(shape));
}

Expr Expr::transpose(const std::vector<int64_t>& permutation) const {
  if (std::ranges::is_sorted(permutation)) return *this;
  return apply("Transpose", {{"perm", to_dims(permutation)}});
}

Expr Expr::expand(const Dims& shape) const {
  return shape == value_->shape ? *this : apply("Expand", {{"shape", shape}});
}

Expr Expr::slice(size_t axis, const Dim& start, const Dim& count, const Dim& step) const {
  return {*builder_, SliceOf(value_).take(axis, start, count, step).add_to(*builder_)};
}

Expr Expr::concat(Value* second, size_t axis) const {
  return apply("Concat", second, {{"axis", static_cast<int64_t>(axis)}});
}

Expr Expr::gather(Value* indices, size_t axis) const {
  return apply("Gather", indices, {{"axis", static_cast<int64_t>(axis)}});
}

Expr Expr::pad(size_t axis, const Dim& before, const Dim& after, double fill) const {
  if (before == 0 && after == 0) return *this;
  Dims pads(2 * value_->rank());
  pads[axis] = before;
  pads[value_->rank() + axis] = after;
  const Attributes attributes = {{"pads", std::move(pads)}, {"mode", "constant"}};
  return fill == 0 ? apply("Pad", attributes) : apply("Pad", scalar(fill), attributes);
}

Expr Expr::reduce(std::string_view op, size_t axis) const {
  return apply(op, {{"axes", Dims{static_cast<int64_t>(axis)}}});
}

Expr operator+(const Expr& a, double b) { return b == 0 ? a : a + a.scalar(b); }
Expr operator*(const Expr& a, double b) { return b == 1 ? a : a * a.scalar(b); }
Expr operator/(const Expr& a, double b) { return b == 1 ? a : a / a.scalar(b); }

Expr plus_optional(const Expr& value, const Expr& addend) {
  return addend == nullptr ? value : value + addend;
}

void Inputs::refuse(size_t index, std::string_view name) const {
  if (optional(index) != nullptr) {
    fail(ErrorCode::kNotImplemented, "the input '{}' is not supported", name);
  }
}

Expr add_from_source(Builder& builder, std::string_view op, Values inputs, Attributes attributes) {
  const SourceNode source = {std::move(inputs), std::move(attributes)};
  return {builder, builder.add_source(builder.ops().get(op), source)[0]};
}

Expr size_as_tensor(Builder& builder, const Dim& size) {
  const Attributes attributes = {
      {"values", Dims{size}}, {"shape", Dims()}, {"to", onnx_code(DType::kI64)}};
  return {builder, builder.add("Sizes", {}, attributes)};
}

Expr positions(Builder& builder, const Dim& count, size_t trailing_axes) {
  const Values ends = {builder.scalar(DType::kI64, 0), size_as_tensor(builder, count),
                       builder.scalar(DType::kI64, 1)};
  return Expr(builder, builder.add("Range", ends)).reshape(joined({count}, Dims(trailing_axes, 1)));
}

Dim tensor_as_size(const Expr& value, std::string_view what) {
  const Expr number = Expr(value.builder(), as_scalar(value.builder(), value, what));
  const Expr integer = number.cast(DType::kI64);
  if (integer->contents) return integer->contents->front();
  return integer.apply("ReadSizes")->contents->front();
}

const Dim& only_entry(const Attributes& attributes, std::string_view name) {
  check_count(attributes.dims(name).size(), 1, name);
  return attributes.dims(name)[0];
}

int64_t count_attribute(const Attributes& attributes, std::string_view name) {
  const int64_t count = attributes.integer(name);
  if (count < 1 || count > kMaxStep) {
    fail(ErrorCode::kModel, "'{}' must be from 1 to {}, not {}", name, kMaxStep, count);
  }
  return count;
}

bool flag_attribute(const Attributes& attributes, std::string_view name, bool fallback) {
  const int64_t flag = attributes.integer(name, fallback ? 1 : 0);
  if (flag != 0 && flag != 1) fail(ErrorCode::kModel, "'{}' must be 0 or 1, not {}", name, flag);
  return flag == 1;
}

}  // namespace linnet::ops
