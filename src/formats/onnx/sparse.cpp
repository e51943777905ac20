#include "formats/onnx/sparse.h"

#include <algorithm>

#include "base/convert.h"
#include "base/error.h"

namespace linnet::onnx {
namespace {

// Where value number `entry` goes. `indices` hold flat positions, or a row of coordinates for each.
int64_t position_of(const Tensor& indices, int64_t entry, const Shape& shape) {
  const Shape sizes = indices.shape.rank() == 1 ? Shape{shape.elements()} : shape;
  const auto rank = static_cast<int64_t>(sizes.rank());
  int64_t position = 0;
  for (int64_t axis = 0; axis < rank; ++axis) {
    const auto index = read_as<int64_t>(indices.dtype, indices.data, entry * rank + axis);
    if (index < 0 || index >= sizes[axis]) {
      fail(ErrorCode::kModel, "the sparse index {} is out of range for the shape {}", index,
           shape.to_string());
    }
    position = position * sizes[axis] + index;
  }
  return position;
}

}  // namespace

Constant read_dense(TensorReader& tensors, const TensorProto& tensor) {
  if (!tensor.is_sparse) return tensors.read(tensor);
  const SparseTensorProto sparse = SparseTensorProto::parse(tensor.message);
  const Tensor values = tensors.read(sparse.values).load();
  Tensor dense(values.dtype, Shape(sparse.dims));
  std::fill_n(dense.bytes(), dense.byte_size(), std::byte{0});
  const int64_t count = values.elements();
  if (count == 0) return Constant(std::move(dense));

  const Tensor indices = tensors.read(sparse.indices).load();
  const Shape rows = {count, static_cast<int64_t>(dense.shape.rank())};
  if (!is_signed_integer(indices.dtype) ||
      (indices.shape != Shape{count} && indices.shape != rows)) {
    fail(ErrorCode::kModel, "the sparse indices must be integers of the shape [{}] or {}, not {}",
         count, rows.to_string(), indices.describe());
  }
  const size_t size = size_of(values.dtype);
  for (int64_t entry = 0; entry < count; ++entry) {
    std::copy_n(values.bytes() + entry * size, size,
                dense.bytes() + position_of(indices, entry, dense.shape) * size);
  }
  return Constant(std::move(dense));
}

}  // namespace linnet::onnx
