#include "base/shape.h"

#include <algorithm>

#include "base/error.h"

namespace linnet {

Shape::Shape(std::span<const int64_t> sizes) {
  for (const int64_t size : sizes) push_back(size);
}

Shape Shape::filled(size_t rank, int64_t value) {
  Shape shape;
  for (size_t axis = 0; axis < rank; ++axis) shape.push_back(value);
  return shape;
}

void Shape::push_back(int64_t size) {
  if (rank_ == kMaxRank) {
    fail(ErrorCode::kNotImplemented, "a tensor has more than {} axes, the limit", kMaxRank);
  }
  sizes_[rank_++] = size;
}

int64_t Shape::elements(size_t first, size_t last) const {
  int64_t product = 1;
  for (size_t axis = first; axis < last; ++axis) product *= sizes_[axis];
  return product;
}

int64_t Shape::checked_elements() const {
  // With 32-bit addresses, a size in bytes must not wrap around.
  constexpr int kLimitBits = sizeof(size_t) > 4 ? 40 : 28;
  constexpr int64_t kLimit = std::min(int64_t{1} << kLimitBits, kMaxElements);
  int64_t product = 1;
  for (const int64_t size : *this) {
    if (size < 0) fail(ErrorCode::kModel, "the shape {} has a negative size", to_string());
    if (size > kLimit / product) {
      fail(ErrorCode::kOutOfMemory, "the shape {} has more than 2^{} elements, the limit",
           to_string(), kLimitBits);
    }
    product *= std::max<int64_t>(size, 1);
  }
  return elements();
}

Shape Shape::strides() const {
  Shape result = *this;
  int64_t stride = 1;
  for (size_t axis = rank_; axis-- > 0;) {
    result[axis] = stride;
    stride *= sizes_[axis];
  }
  return result;
}

bool Shape::operator==(const Shape& other) const {
  return std::equal(begin(), end(), other.begin(), other.end());
}

std::string Shape::to_string() const {
  std::string text = "[";
  for (size_t axis = 0; axis < rank_; ++axis) {
    if (axis > 0) text += ", ";
    text += std::to_string(sizes_[axis]);
  }
  return text + "]";
}

}  // namespace linnet
