#include "ir/constant.h"

#include <cstdint>

#include "base/mapped_file.h"

namespace linnet {

Constant::Constant(const TensorView& in_file, std::shared_ptr<const MappedFile> file)
    : file_(file.get()) {
  tensor_ = Tensor(in_file, std::move(file));
}

Tensor Constant::load() const {
  const bool aligned = reinterpret_cast<uintptr_t>(tensor_.data) % size_of(tensor_.dtype) == 0;
  return aligned ? tensor_ : Tensor::copy_of(tensor_);
}

void Constant::release_pages() const {
  if (file_ != nullptr) file_->release_pages();
}

}  // namespace linnet
