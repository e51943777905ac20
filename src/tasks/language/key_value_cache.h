#pragma once

#include <cstdint>

#include "base/tensor.h"

namespace linnet {

// The keys and values that a graph writes in place: [slots, heads, capacity, depth].
class KeyValueCache {
 public:
  KeyValueCache(int64_t slots, int64_t heads, int64_t depth, int64_t most_positions,
                DType dtype = DType::kF32)
      : shape_{slots, heads, 0, depth}, most_positions_(most_positions), dtype_(dtype) {}

  // Makes room for so many positions, and keeps the first `filled`.
  void reserve(int64_t positions, int64_t filled);

  const Tensor& tensor() const { return tensor_; }

  // A tensor with no elements, whose shape, [filled, 0], tells a graph where to write.
  TensorView past(int64_t filled) const { return {DType::kF32, {filled, 0}, tensor_.data}; }

 private:
  Shape shape_;
  int64_t most_positions_;
  DType dtype_;
  Tensor tensor_;
};

}  // namespace linnet
