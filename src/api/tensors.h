// The tensors and allocators behind the handles of linnet/tensor.h, for the rest of the C API.
// `argument` is a parameter's name, for messages.
#pragma once

#include <memory>
#include <string_view>

#include "api/strided_tensor.h"
#include "linnet/tensor.h"

namespace linnet::api {

DType dtype_from_api(linnet_dtype dtype);  // throws if it is unknown
linnet_dtype dtype_to_api(DType dtype);

// Checks the rank, but not the sizes: check_shape() does that.
Shape shape_from_api(const int64_t* sizes, size_t rank, std::string_view argument = "shape");

// Null for null, which is the system's heap.
std::shared_ptr<Allocator> allocator_of(const linnet_allocator* allocator);

std::shared_ptr<const StridedTensor> strided_tensor(const linnet_tensor* tensor,
                                                    std::string_view argument);

// In the engine's form: dense, aligned and unpacked. It shares the memory, and keeps it alive, if
// that has this form already; a copy comes from the allocator in scope.
Tensor dense_tensor(const linnet_tensor* tensor, std::string_view argument = "tensor");

// Shares the elements, but copies strings and those that must be packed. Its allocator is the one
// in scope. A Tensor without an owner borrows them, until the handle and its views are destroyed.
linnet_tensor* new_tensor_handle(const Tensor& tensor, bool is_read_only = false);

// Always copies, from the allocator in scope.
linnet_tensor* new_tensor_copy(const TensorView& elements);

}  // namespace linnet::api
