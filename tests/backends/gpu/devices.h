#pragma once

#include "backends/cpu/cpu_backend.h"
#include "backends/gpu/drivers/drivers.h"
#include "backends/gpu/gpu_backend.h"

namespace linnet::testing {

// A real device that claims other traits.
class Disguised : public gpu::Device {
 public:
  explicit Disguised(std::string_view api)
      : real_(gpu::open_device(api)), claimed(real_->traits()) {}

  const gpu::Traits& traits() const override { return claimed; }
  std::unique_ptr<gpu::Memory> allocate(size_t bytes) override {
    if (bytes > claimed.max_buffer_bytes) throw std::logic_error("a buffer is past the limit");
    return real_->allocate(bytes);
  }
  std::unique_ptr<gpu::Pipeline> compile(const gpu::Shader& shader,
                                         const gpu::KernelCache* cache) override {
    return real_->compile(shader, cache);
  }
  std::unique_ptr<gpu::Queue> open_queue() override { return real_->open_queue(); }

 private:
  std::shared_ptr<gpu::Device> real_;

 public:
  gpu::Traits claimed;
};

inline std::unique_ptr<Backend> backend_on(std::shared_ptr<gpu::Device> device,
                                           const GpuOptions& options = {
                                               .demand = gpu::Demand::kAll}) {
  return make_gpu_backend(std::move(device), make_cpu_backend(kernels::default_isa()), options);
}

}  // namespace linnet::testing
