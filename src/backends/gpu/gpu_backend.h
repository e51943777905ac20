#pragma once

#include "backends/gpu/placement.h"
#include "runtime/backend.h"

namespace linnet {

struct GpuOptions {
  DType precision = DType::kF32;
  gpu::Demand demand = gpu::Demand::kWhatPays;
  size_t max_bytes = SIZE_MAX;  // of the device's memory
  std::shared_ptr<const gpu::KernelCache> cache;
};

// `host` runs the nodes that are not on the device. Graphs are fused within its limits, so that any
// node can go to either side.
std::unique_ptr<Backend> make_gpu_backend(std::shared_ptr<gpu::Device> device,
                                          std::unique_ptr<Backend> host, const GpuOptions& options);

}  // namespace linnet
