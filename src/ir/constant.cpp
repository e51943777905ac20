#include "ir/constant.h"

#include <cstdint>

#include "base/mapped_file.h"

namespace linnet {

std::shared_ptr<const Tensor> DeferredElements::get() const {
  const std::lock_guard lock(mutex_);
  std::shared_ptr<const Tensor> elements = made_.lock();
  if (elements == nullptr) made_ = elements = std::make_shared<const Tensor>(make());
  return elements;
}

Constant::Constant(const TensorView& in_file, std::shared_ptr<const MappedFile> file)
    : file_(file.get()) {
  tensor_ = Tensor(in_file, std::move(file));
}

Constant::Constant(DType dtype, const Shape& shape,
                   std::shared_ptr<const DeferredElements> elements)
    : tensor_({dtype, shape}, nullptr), deferred_(std::move(elements)) {}

bool Constant::is_aligned() const {
  return reinterpret_cast<uintptr_t>(tensor_.data) % size_of(tensor_.dtype) == 0;
}

Tensor Constant::load() const {
  if (deferred_ == nullptr) return is_aligned() ? tensor_ : Tensor::copy_of(tensor_);
  const std::shared_ptr<const Tensor> elements = deferred_->get();
  return {{dtype(), shape(), elements->data}, elements};
}

const std::byte* Constant::bytes() const {
  if (deferred_ == nullptr) return tensor_.bytes();
  const std::lock_guard lock(deferred_->mutex_);
  if (pin_.elements == nullptr) pin_.elements = deferred_->get();
  return pin_.elements->bytes();
}

void Constant::release_pages() const {
  if (file_ != nullptr) file_->release_pages();
  if (deferred_ != nullptr) deferred_->release_pages();
}

}  // namespace linnet
