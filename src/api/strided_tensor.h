// The tensor of the public API. Unlike the engine's, it may be strided or unaligned, and it packs
// elements that are narrower than a byte.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/allocator.h"
#include "base/tensor.h"

namespace linnet::api {

// Copies share the elements.
struct StridedTensor {
  DType dtype = DType::kF32;
  Shape shape;
  Shape strides;  // in elements, and never negative
  std::byte* base = nullptr;
  int64_t offset = 0;  // elements from `base` to the first
  int bits = 0;        // that an element takes here
  bool is_read_only = false;
  std::shared_ptr<const void> owner;
  std::shared_ptr<Allocator> allocator;  // for what is computed from it

  // Uninitialised, from the allocator in scope.
  static StridedTensor allocate(DType dtype, const Shape& shape);
  static StridedTensor of_strings(const Shape& shape,
                                  const std::function<std::string_view(int64_t)>& text_at);
  // Dense elements that someone else keeps alive: packed ones, or the engine's.
  static StridedTensor over_packed(DType dtype, const Shape& shape, const void* data);
  static StridedTensor over(const TensorView& view);

  bool is_packed() const { return bits < 8; }
  bool is_dense() const;
  bool suits_engine() const;  // dense, aligned and not packed
  std::byte* data() const { return base + offset * bits / 8; }
  size_t extent() const;  // bytes from data() to the end of the last element
  bool overlaps(const StridedTensor& other) const;
  std::string_view string_at(int64_t index) const;  // in row-major order
  std::string describe() const { return TensorView{dtype, shape}.describe(); }

  // Views. They check their arguments, which are the user's.
  StridedTensor reshaped(Shape sizes) const;
  StridedTensor sliced(int64_t axis, int64_t start, int64_t end, int64_t step) const;
  StridedTensor transposed(const Shape& permutation) const;

  // A dense copy, from the allocator in scope.
  StridedTensor converted(DType to) const;
  // The same elements if they suit the engine and are of that type, and else a copy.
  Tensor for_engine(DType as) const;

  // Converts elements of the same shape, which may overlap these. To integers it rounds to nearest
  // and saturates. It allocates only if they do overlap.
  void assign(const StridedTensor& source) const;
  // Throws unless assign() may be given elements of this shape.
  void check_assignable(const Shape& source) const;
};

// Throws unless the sizes are those of a tensor.
void check_shape(const Shape& shape);

// The axis that a user means, who may count from the end.
size_t axis_of(const Shape& shape, int64_t axis);

}  // namespace linnet::api
