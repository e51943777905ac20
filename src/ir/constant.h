#pragma once

#include <memory>
#include <mutex>

#include "base/tensor.h"

namespace linnet {

class MappedFile;

// Elements that cost something to get, as when they must be checked or decoded. Thread-safe.
class DeferredElements {
 public:
  virtual ~DeferredElements() = default;

  // Aligned. They are made again only once nobody holds the last ones.
  std::shared_ptr<const Tensor> get() const;

  // As Constant's.
  virtual void release_pages() const {}

 protected:
  // Throws if they are damaged.
  virtual Tensor make() const = 0;

 private:
  friend class Constant;

  mutable std::recursive_mutex mutex_;
  mutable std::weak_ptr<const Tensor> made_;
};

// A tensor known at compile time. It may still lie in the model's file, at any alignment.
class Constant {
 public:
  explicit Constant(Tensor tensor) : tensor_(std::move(tensor)) {}
  Constant(const TensorView& in_file, std::shared_ptr<const MappedFile> file);
  Constant(DType dtype, const Shape& shape, std::shared_ptr<const DeferredElements> elements);

  DType dtype() const { return tensor_.dtype; }
  const Shape& shape() const { return tensor_.shape; }
  size_t byte_size() const { return tensor_.byte_size(); }
  bool is_aligned() const;

  // The elements, not to be written. They are copied only if misaligned.
  Tensor load() const;

  // For packers, which read the elements once: the bytes where they lie, possibly misaligned.
  // Deferred ones stay for as long as this object does, so call it on a short-lived copy.
  const std::byte* bytes() const;
  void release_pages() const;

  const DeferredElements* deferred() const { return deferred_.get(); }

 private:
  // A copy of a Constant does not keep its deferred elements in memory.
  struct Pin {
    Pin() = default;
    Pin(const Pin& /*other*/) {}
    Pin(Pin&&) = default;
    Pin& operator=(const Pin& other) { return *this = Pin(other); }
    Pin& operator=(Pin&&) = default;
    ~Pin() = default;

    std::shared_ptr<const Tensor> elements;
  };

  Tensor tensor_;                     // without data, if deferred
  const MappedFile* file_ = nullptr;  // kept alive by tensor_
  std::shared_ptr<const DeferredElements> deferred_;
  mutable Pin pin_;  // under the mutex of deferred_
};

}  // namespace linnet
