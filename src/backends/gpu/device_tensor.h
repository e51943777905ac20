#pragma once

#include "backends/gpu/device.h"
#include "runtime/accelerator.h"

namespace linnet::gpu {

// Its elements are zeros. Shared ones lie where the CPU can address them: in memory that the GPU
// maps or, if the driver has none, in the host's, from which each run copies them.
std::unique_ptr<DeviceTensor> make_tensor(std::shared_ptr<Device> device, const Shape& shape,
                                          bool is_shared);

// Null unless the tensor has memory of that device.
const Memory* memory_on(const DeviceTensor& tensor, const Device& device);

}  // namespace linnet::gpu
