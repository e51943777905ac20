#include "base/tensor.h"

#include <algorithm>

#include "base/buffer.h"
#include "base/error.h"

namespace linnet {
namespace {

template <typename T>
Tensor from_values(DType dtype, const Shape& shape, const std::vector<T>& values) {
  Tensor tensor(dtype, shape);
  if (tensor.elements() != std::ssize(values)) {
    fail(ErrorCode::kInvalidArgument, "{} values do not fill the shape {}", values.size(),
         shape.to_string());
  }
  std::copy(values.begin(), values.end(), tensor.as<T>());
  return tensor;
}

}  // namespace

std::string TensorView::describe() const { return std::string(name_of(dtype)) + shape.to_string(); }

Tensor::Tensor(DType type, const Shape& sizes) : TensorView{type, sizes} {
  const auto count = static_cast<size_t>(sizes.checked_elements());
  auto buffer = std::make_shared<Buffer>(count * size_of(type));
  data = buffer->data();
  owner_ = std::move(buffer);
}

Tensor Tensor::copy_of(const TensorView& source) {
  Tensor copy(source.dtype, source.shape);
  std::copy_n(source.bytes(), source.byte_size(), copy.bytes());
  return copy;
}

Tensor Tensor::floats(const Shape& sizes, const std::vector<float>& values) {
  return from_values(DType::kF32, sizes, values);
}

Tensor Tensor::integers(const Shape& sizes, const std::vector<int64_t>& values) {
  return from_values(DType::kI64, sizes, values);
}

}  // namespace linnet
