#include "ops/common/elements.h"

#include <algorithm>

#include "base/strided.h"

namespace linnet::ops {

TensorView scratch_tensor(const Call& call, DType dtype, const Shape& shape) {
  const int64_t bytes = shape.elements() * static_cast<int64_t>(size_of(dtype));
  return {dtype, shape, call.scratch.take<std::byte>(bytes).data()};
}

TensorView rearranged(const Call& call, const TensorView& tensor, const Shape& shape,
                      const Shape& strides) {
  const TensorView copy = scratch_tensor(call, tensor.dtype, shape);
  copy_strided(size_of(tensor.dtype), shape, tensor.data, strides, copy.data, shape.strides());
  return copy;
}

TensorView broadcast_to(const Call& call, const TensorView& tensor, const Shape& shape) {
  if (tensor.elements() == shape.elements()) return {tensor.dtype, shape, tensor.data};
  return rearranged(call, tensor, shape, broadcast_strides(tensor.shape, shape));
}

void copy_input(const Call& call) {
  std::copy_n(call.input(0).bytes(), call.input(0).byte_size(), call.output().bytes());
}

}  // namespace linnet::ops
