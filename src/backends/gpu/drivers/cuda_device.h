#pragma once

#include <mutex>
#include <optional>

#include "backends/gpu/device.h"
#include "backends/gpu/drivers/cuda_api.h"
#include "backends/gpu/drivers/nvrtc.h"

namespace linnet::gpu::cuda {

// The traits of a GPU with this compute capability, which is 90 for 9.0.
Traits traits_for(int capability, int multiprocessors);

// copy(target, source, words), in which each thread moves four words.
Shader copy_shader();

// The first GPU that CUDA_VISIBLE_DEVICES leaves, in its primary context, which an application's
// own CUDA code shares.
class CudaDevice : public Device {
 public:
  CudaDevice();

  const Traits& traits() const override { return traits_; }
  std::unique_ptr<Memory> allocate(size_t bytes) override;
  std::unique_ptr<Memory> allocate_shared(size_t bytes) override;
  std::unique_ptr<Pipeline> compile(const Shader& shader, const KernelCache* cache) override;
  std::unique_ptr<Queue> open_queue() override;

  const Api& api() const { return api_; }
  void check(int status, std::string_view action) const;

  // Whether a kernel may start while the one before it runs, and wait for it inside.
  bool starts_early() const { return starts_early_; }

  // Makes the context current on this thread for as long as it lives.
  class Scope {
   public:
    explicit Scope(const CudaDevice& device);
    ~Scope();
    Scope(const Scope&) = delete;
    Scope& operator=(const Scope&) = delete;

   private:
    const Api* api_;  // null if that failed, which the next call will report
  };

 private:
  std::unique_ptr<Pipeline> load(const Shader& shader, const KernelCache* cache);
  const Pipeline& copier(const KernelCache* cache);

  Api api_;
  Handle context_ = nullptr;
  Traits traits_;
  bool starts_early_ = false;
  std::optional<Nvrtc> compiler_;
  std::mutex mutex_;
  std::unique_ptr<Pipeline> copier_;
};

class CudaPipeline : public Pipeline {
 public:
  CudaPipeline(const CudaDevice& device, const Shader& shader, const std::string& binary);
  ~CudaPipeline() override;
  CudaPipeline(const CudaPipeline&) = delete;
  CudaPipeline& operator=(const CudaPipeline&) = delete;

  Handle function() const { return function_; }
  unsigned threads() const { return threads_; }

 private:
  const CudaDevice& device_;
  Handle module_ = nullptr;
  Handle function_ = nullptr;
  unsigned threads_;
};

std::unique_ptr<Queue> make_queue(CudaDevice& device, const Pipeline& copier);

}  // namespace linnet::gpu::cuda
