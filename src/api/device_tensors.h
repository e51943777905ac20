// The tensors behind the handles of linnet/device_tensor.h, for the rest of the C API.
#pragma once

#include <memory>
#include <string_view>

#include "linnet/device_tensor.h"
#include "runtime/accelerator.h"

namespace linnet::api {

std::shared_ptr<DeviceTensor> device_tensor(const linnet_device_tensor* tensor,
                                            std::string_view argument = "tensor");

}  // namespace linnet::api
