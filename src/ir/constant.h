#pragma once

#include <memory>

#include "base/tensor.h"

namespace linnet {

class MappedFile;

// A tensor known at compile time. It may still lie in the model's file, at any alignment.
class Constant {
 public:
  explicit Constant(Tensor tensor) : tensor_(std::move(tensor)) {}
  Constant(const TensorView& in_file, std::shared_ptr<const MappedFile> file);

  DType dtype() const { return tensor_.dtype; }
  const Shape& shape() const { return tensor_.shape; }

  // The elements, not to be written. They are copied only if misaligned.
  Tensor load() const;

  // For packers, which read the elements once: the bytes where they lie, possibly misaligned.
  const std::byte* bytes() const { return tensor_.bytes(); }
  void release_pages() const;

 private:
  Tensor tensor_;
  const MappedFile* file_ = nullptr;  // kept alive by tensor_
};

}  // namespace linnet
