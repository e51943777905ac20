#include "ir/shape_rule.h"

#include <algorithm>

#include "base/error.h"

namespace linnet {

const Value& ShapeRule::input(size_t index) const {
  if (!has_input(index)) fail(ErrorCode::kModel, "input {} is required, but is missing", index);
  return *node_.inputs[index];
}

void ShapeRule::set_output(size_t index, DType dtype, Dims shape) {
  Shape known;
  for (Dim& size : shape) {
    require_at_least(size, 0, "an output would have a negative size");
    size = symbols_.abbreviate(size);
    known.push_back(size.constant().value_or(1));
  }
  known.checked_elements();
  Value& output = *node_.output(index);
  output.dtype = dtype;
  output.shape = std::move(shape);
}

void ShapeRule::set_contents(size_t index, Dims contents) {
  node_.output(index)->contents = std::move(contents);
}

void ShapeRule::require_equal(const Dim& a, const Dim& b, std::string_view message) {
  require(Requirement::Kind::kEqual, a, b, message);
}

void ShapeRule::require_at_least(const Dim& a, const Dim& b, std::string_view message) {
  if (symbols_.bounds(a).low >= symbols_.bounds(b).high) return;
  require(Requirement::Kind::kAtLeast, a, b, message);
}

void ShapeRule::require_one_or_equal(const Dim& a, const Dim& b, std::string_view message) {
  if (a != 1) require(Requirement::Kind::kOneOrEqual, a, b, message);
}

void ShapeRule::require(Requirement::Kind kind, const Dim& a, const Dim& b,
                        std::string_view message) {
  if (a != b) symbols_.require({kind, a, b, std::string(message)}, node_.label());
}

Dims ShapeRule::broadcast(const Dims& a, const Dims& b) {
  const Dims& shorter = a.size() < b.size() ? a : b;
  Dims result = a.size() < b.size() ? b : a;
  const size_t added = result.size() - shorter.size();
  for (size_t axis = 0; axis < shorter.size(); ++axis) {
    const Dim other = result[added + axis];
    result[added + axis] = linnet::broadcast(other, shorter[axis]);
    for (const Dim& size : {other, shorter[axis]}) {
      require_one_or_equal(size, result[added + axis], "the shapes do not broadcast");
    }
  }
  return result;
}

Dim ShapeRule::measured_size() {
  return define(symbols_.add_size(fmt::format("n{}", symbols_.size())));
}

Dim ShapeRule::measured_integer() {
  return define(symbols_.add_integer(fmt::format("n{}", symbols_.size())));
}

Dim ShapeRule::define(Dim symbol) {
  symbol.for_each_symbol([this](SymbolId id) { node_.measured.push_back(id); });
  return symbol;
}

size_t normalize_axis(int64_t axis, size_t rank) {
  const auto count = static_cast<int64_t>(rank);
  if (axis < -count || axis >= count) {
    fail(ErrorCode::kModel, "axis {} is out of range for a tensor with {} axes", axis, rank);
  }
  return static_cast<size_t>(axis < 0 ? axis + count : axis);
}

}  // namespace linnet
