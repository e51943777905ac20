// Tensors on a GPU. See linnet/device_tensor.h.
#ifndef LINNET_CPP_DEVICE_TENSOR_HPP
#define LINNET_CPP_DEVICE_TENSOR_HPP

#include <string>
#include <utility>
#include <vector>

#include "linnet/cpp/model.hpp"
#include "linnet/device_tensor.h"

namespace linnet {
inline namespace v1 {

class DeviceTensor : public Handle<linnet_device_tensor, linnet_device_tensor_destroy> {
 public:
  using Handle::Handle;

  DeviceTensor(const std::string& device, const Shape& shape,
               linnet_memory memory = LINNET_MEMORY_DEVICE)
      : Handle(detail::result_of<linnet_device_tensor*>(linnet_device_tensor_create, device.c_str(),
                                                        memory, shape.data(), shape.size())) {}

  Shape shape() const {
    const linnet_device_tensor_info facts = info();
    return {facts.shape, facts.shape + facts.rank};
  }
  float* data() const { return info().data; }
  void* native_handle() const { return info().native_handle; }

  void write(const std::vector<float>& elements) {
    check(linnet_device_tensor_write(get(), elements.data(), elements.size()));
  }
  std::vector<float> read() const {
    std::vector<float> elements(info().count);
    check(linnet_device_tensor_read(get(), elements.data(), elements.size()));
    return elements;
  }

 private:
  linnet_device_tensor_info info() const {
    return detail::struct_of<linnet_device_tensor_info>(linnet_device_tensor_get_info, get());
  }
};

// It does not own the tensor: run_bound(session, {{"x", x}}, {{"y", y}}).
struct BoundTensor {
  BoundTensor(std::string port, const Tensor& value)
      : name(std::move(port)), on_host(value.get()) {}
  BoundTensor(std::string port, const DeviceTensor& value)
      : name(std::move(port)), on_device(value.get()) {}

  std::string name;
  linnet_tensor* on_host = nullptr;
  linnet_device_tensor* on_device = nullptr;
};

inline void run_bound(Session& session, const std::vector<BoundTensor>& inputs,
                      const std::vector<BoundTensor>& outputs) {
  const auto to_c = [](const std::vector<BoundTensor>& tensors) {
    std::vector<linnet_bound_tensor> converted;
    for (const BoundTensor& bound : tensors)
      converted.push_back({bound.name.c_str(), bound.on_host, bound.on_device});
    return converted;
  };
  check(linnet_session_run_bound(session.get(), to_c(inputs).data(), inputs.size(),
                                 to_c(outputs).data(), outputs.size()));
}

}  // namespace v1
}  // namespace linnet

#endif  // LINNET_CPP_DEVICE_TENSOR_HPP
