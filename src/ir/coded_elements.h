// Weights that a file holds in fewer bits, for kernels that can use them without rounding again.
#pragma once

#include <cstdint>
#include <vector>

#include "base/range.h"
#include "ir/constant.h"

namespace linnet {

// A tensor [outer, columns, inner] seen as a matrix. A column is the weights of one output, and its
// steps of depth are the pairs (outer, inner).
struct MatrixLayout {
  int64_t outer = 1;
  int64_t columns = 0;
  int64_t inner = 1;

  static MatrixLayout along(const Shape& shape, size_t axis) {
    return {shape.elements(0, axis), shape[axis], shape.elements(axis + 1, shape.rank())};
  }

  int64_t depth() const { return outer * inner; }
  int64_t elements() const { return columns * depth(); }
  bool operator==(const MatrixLayout&) const = default;
};

// weight[column][step] = code * scale * factor.
struct GroupedCodes {
  static constexpr int64_t kGroup = 32;

  MatrixLayout layout;
  std::vector<float> factors;    // [step], or none
  std::vector<uint16_t> scales;  // float16, [column][step / kGroup]
  std::vector<int8_t> codes;     // [column][step], never -128

  int64_t groups() const { return ceil_div(layout.depth(), kGroup); }
};

class CodedElements : public DeferredElements {
 public:
  enum class Form : uint8_t { kOther, kF16, kBF16, kInt8, kInt4 };

  // Null if the constant is of another kind.
  static const CodedElements* of(const Constant& constant) {
    return dynamic_cast<const CodedElements*>(constant.deferred());
  }

  // These two read no elements.
  virtual Form form() const = 0;
  virtual bool is_pruned() const = 0;

  // For kInt8 and kInt4. Throws if they are damaged.
  virtual GroupedCodes grouped_codes() const = 0;
};

}  // namespace linnet
