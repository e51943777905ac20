#include "api/arguments.h"
#include "api/device_tensors.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/tensors.h"
#include "engine/devices.h"

namespace linnet::api {
namespace {

struct DeviceTensorObject {
  using Handle = linnet_device_tensor;
  static constexpr std::string_view kKind = "device tensor";

  std::shared_ptr<DeviceTensor> tensor;
};

template <typename Element>
Element* all_elements(const DeviceTensor& tensor, Element* elements, size_t count) {
  if (count != static_cast<size_t>(tensor.shape().elements())) {
    fail(ErrorCode::kInvalidArgument, "'count' is {}, but the tensor has {} elements", count,
         tensor.shape().elements());
  }
  return array_argument(elements, count, "elements").data();
}

}  // namespace

std::shared_ptr<DeviceTensor> device_tensor(const linnet_device_tensor* tensor,
                                            std::string_view argument) {
  return lookup<DeviceTensorObject>(tensor, argument)->tensor;
}

}  // namespace linnet::api

using namespace linnet;       // NOLINT(google-build-using-namespace)
using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_device_tensor_create(const char* device, linnet_memory memory,
                                          const int64_t* shape, size_t rank,
                                          linnet_device_tensor** tensor) {
  return guarded(__func__, [&] {
    auto& result = result_argument(tensor, "tensor");
    const std::string_view name = text_argument(device, "device");
    if (memory != LINNET_MEMORY_DEVICE && memory != LINNET_MEMORY_SHARED)
      fail(ErrorCode::kInvalidArgument, "'memory' is {}, which is no kind",
           static_cast<int>(memory));
    const Shape sizes = shape_from_api(shape, rank);
    check_shape(sizes);
    auto object = std::make_shared<DeviceTensorObject>();
    object->tensor = make_device_tensor(name, sizes, memory == LINNET_MEMORY_SHARED);
    result = publish(std::move(object));
  });
}

linnet_status linnet_device_tensor_destroy(linnet_device_tensor* tensor) {
  return guarded(__func__, [&] { retire<DeviceTensorObject>(tensor); });
}

linnet_status linnet_device_tensor_get_info(const linnet_device_tensor* tensor,
                                            linnet_device_tensor_info* info) {
  return guarded(__func__, [&] {
    const StructResult result(info, "info");
    const std::shared_ptr<DeviceTensor> found = device_tensor(tensor);
    const Shape& shape = found->shape();
    result.set({.rank = shape.rank(),
                .shape = shape.begin(),
                .count = static_cast<size_t>(shape.elements()),
                .data = found->shared_elements(),
                .native_handle = found->native_handle()});
  });
}

linnet_status linnet_device_tensor_write(linnet_device_tensor* tensor, const float* elements,
                                         size_t count) {
  return guarded(__func__, [&] {
    const std::shared_ptr<DeviceTensor> found = device_tensor(tensor);
    found->write(all_elements(*found, elements, count));
  });
}

linnet_status linnet_device_tensor_read(const linnet_device_tensor* tensor, float* elements,
                                        size_t count) {
  return guarded(__func__, [&] {
    const std::shared_ptr<DeviceTensor> found = device_tensor(tensor);
    found->read(all_elements(*found, elements, count));
  });
}
