#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/dtype.h"
#include "base/shape.h"

namespace linnet {

// Dense row-major elements that someone else owns, aligned to the element size.
struct TensorView {
  DType dtype = DType::kF32;
  Shape shape;
  void* data = nullptr;

  int64_t elements() const { return shape.elements(); }
  size_t byte_size() const { return static_cast<size_t>(elements()) * size_of(dtype); }
  std::byte* bytes() const { return static_cast<std::byte*>(data); }

  // The caller has checked that T fits dtype.
  template <typename T>
  T* as() const {
    return static_cast<T*>(data);
  }
  template <typename T>
  std::span<T> span() const {
    return {as<T>(), static_cast<size_t>(elements())};
  }

  std::string describe() const;  // "float32[1, 80]"
};

// A view that keeps its memory alive. Copies share the elements.
class Tensor : public TensorView {
 public:
  Tensor() = default;
  Tensor(DType type, const Shape& sizes);  // uninitialised; checks the shape
  Tensor(const TensorView& view, std::shared_ptr<const void> owner)
      : TensorView(view), owner_(std::move(owner)) {}

  // The source need not be aligned.
  static Tensor copy_of(const TensorView& source);
  static Tensor floats(const Shape& sizes, const std::vector<float>& values);
  static Tensor integers(const Shape& sizes, const std::vector<int64_t>& values);

 private:
  std::shared_ptr<const void> owner_;
};

struct NamedTensor {
  std::string name;
  TensorView tensor;
};

}  // namespace linnet
