#pragma once

#include <cstddef>
#include <span>

#include "base/range.h"
#include "base/tensor.h"
#include "ir/axis_map.h"
#include "runtime/backend.h"

namespace linnet::cpu {

// A tensor of which, inside a chain, only some rows of one batch item are in memory.
struct Operand {
  const TensorView* tensor = nullptr;  // its type and whole shape; null if there is none
  std::byte* data = nullptr;
  int64_t origin = 0;  // the offset in the whole tensor of the element at `data`
  Range rows;          // those of kChainAxis that may be read
  Portion::Held held;  // in a stream, `tensor` may itself be only a range of one axis

  static Operand whole(const TensorView* tensor) {
    if (tensor == nullptr) return {};
    return {tensor, tensor->bytes(), 0, {0, tensor->shape.rank() > 1 ? tensor->shape[1] : 0}};
  }

  // A tensor that holds what `held` says, indexed by the positions of the whole.
  static Operand part(const TensorView* tensor, const Portion::Held& held) {
    Operand operand = whole(tensor);
    if (held.axis < 0) return operand;
    operand.held = held;
    const Shape& shape = tensor->shape;
    operand.origin = held.rows.begin * shape.elements(held.axis + 1, shape.rank());
    if (held.axis == static_cast<int>(kChainAxis)) operand.rows = held.rows;
    return operand;
  }

  Shape whole_shape() const {
    Shape shape = tensor->shape;
    if (held.axis >= 0) shape[held.axis] = held.length;
    return shape;
  }

  float* floats(int64_t offset) const { return reinterpret_cast<float*>(data) + (offset - origin); }
  std::byte* bytes(int64_t offset) const {
    return data + (offset - origin) * static_cast<int64_t>(size_of(tensor->dtype));
  }
};

// Where a Region's operands are in one run.
struct Frame {
  Shape shape;  // of the output, with at least two axes: [outer..., rows, columns]
  Shape strides;
  Operand output;
  std::span<Operand> inputs;
  std::span<AxisMap::Layout> layouts;  // of the store expression's inputs, over `shape`

  size_t row_axis() const { return shape.rank() - 2; }
  size_t column_axis() const { return shape.rank() - 1; }
  int64_t rows() const { return shape[row_axis()]; }
  int64_t columns() const { return shape.back(); }
  int64_t matrices() const { return shape.elements(0, row_axis()); }
};

// Part of one matrix of the output: `rows` rows that are `row_step` apart.
struct Rectangle {
  Shape corner;  // the index of its first element
  int64_t rows = 0;
  int64_t columns = 0;
  int64_t row_step = 1;
};

}  // namespace linnet::cpu
