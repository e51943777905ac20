// A value together with its builder, so that a long expansion reads like its formula.
#pragma once

#include <string_view>
#include <vector>

#include "ops/common/operator.h"

namespace linnet::ops {

// Each method that gives an Expr adds canonical nodes, or none if they would do nothing.
class Expr {
 public:
  Expr(Builder& builder, Value* value) : builder_(&builder), value_(value) {}

  // Null for an optional input that is left out.
  operator Value*() const { return value_; }  // NOLINT(google-explicit-constructor)
  Value* operator->() const { return value_; }
  Builder& builder() const { return *builder_; }
  const Dim& size(size_t axis) const { return value_->shape[axis]; }

  // These throw, or record a requirement, naming the value as `what`.
  Expr require_rank(size_t rank, std::string_view what) const;
  Expr require_shape(const Dims& shape, std::string_view what) const;
  Expr require_broadcasts_to(const Dims& shape, std::string_view what) const;
  Expr require_type(DType dtype, std::string_view what) const;
  Expr require_float(std::string_view what) const;
  Expr require_integer(std::string_view what) const;
  // Each run checks that its integers are from 0 to end - 1. The result is int64.
  Expr require_below(const Dim& end, std::string_view what) const;

  // An operator with this as its first input.
  Expr apply(std::string_view op, Attributes attributes = {}) const;
  Expr apply(std::string_view op, Value* second, Attributes attributes = {}) const;
  // With this as the condition.
  Expr choose(Value* if_true, Value* if_false) const;

  // A constant of the same type.
  Expr scalar(double number) const;
  Expr cast(DType dtype) const;
  // As float32 if it is a narrower float, so that a formula rounds only once, at its end.
  Expr widened() const;

  Expr reshape(Dims shape) const;
  Expr unsqueeze(size_t axis) const;
  Expr transpose(const std::vector<int64_t>& permutation) const;
  Expr expand(const Dims& shape) const;
  Expr slice(size_t axis, const Dim& start, const Dim& count, const Dim& step = 1) const;
  Expr concat(Value* second, size_t axis) const;
  Expr gather(Value* indices, size_t axis = 0) const;
  Expr pad(size_t axis, const Dim& before, const Dim& after, double fill = 0) const;
  // A Reduce operator, which keeps the axis with size 1.
  Expr reduce(std::string_view op, size_t axis) const;

 private:
  Builder* builder_;
  Value* value_;
};

inline Expr operator+(const Expr& a, const Expr& b) { return a.apply("Add", b); }
inline Expr operator-(const Expr& a, const Expr& b) { return a.apply("Sub", b); }
inline Expr operator*(const Expr& a, const Expr& b) { return a.apply("Mul", b); }
inline Expr operator/(const Expr& a, const Expr& b) { return a.apply("Div", b); }
Expr operator+(const Expr& a, double b);
Expr operator*(const Expr& a, double b);
Expr operator/(const Expr& a, double b);

// `addend` may be left out.
Expr plus_optional(const Expr& value, const Expr& addend);

// The inputs of a node from a file.
class Inputs {
 public:
  Inputs(Builder& builder, const SourceNode& source) : builder_(builder), source_(source) {}

  Expr operator[](size_t index) const { return {builder_, required_input(source_, index)}; }
  Expr optional(size_t index) const { return {builder_, optional_input(source_, index)}; }

  // Throws if an input that Linnet cannot honour is given.
  void refuse(size_t index, std::string_view name) const;

 private:
  Builder& builder_;
  const SourceNode& source_;
};

// The first output of a node that is stated as in a file of the latest opset.
Expr add_from_source(Builder& builder, std::string_view op, Values inputs, Attributes attributes);

// An int64 scalar.
Expr size_as_tensor(Builder& builder, const Dim& size);

// The int64 tensor 0, 1, ..., count - 1, with `trailing_axes` axes of size 1 after its own.
Expr positions(Builder& builder, const Dim& count, size_t trailing_axes = 0);

// The only element of `value`, truncated. If only the run can tell it, it becomes a symbol.
Dim tensor_as_size(const Expr& value, std::string_view what);

// An attribute that comes from a scalar input.
const Dim& only_entry(const Attributes& attributes, std::string_view name);

// An attribute that counts something, from 1 to kMaxStep.
int64_t count_attribute(const Attributes& attributes, std::string_view name);

// An attribute that must be 0 or 1.
bool flag_attribute(const Attributes& attributes, std::string_view name, bool fallback = false);

}  // namespace linnet::ops
