// Vulkan, OpenGL, GLES and Metal, through wgpu-native.
#pragma once

#include <atomic>
#include <mutex>
#include <string_view>

#include "backends/gpu/device.h"
#include "backends/gpu/drivers/wgpu_api.h"
#include "base/os/abort_guard.h"

namespace linnet::gpu::wgpu {

using Owner = std::unique_ptr<void, void (*)(Handle)>;

class WgpuDevice : public Device {
 public:
  explicit WgpuDevice(std::string_view api);

  const Traits& traits() const override { return traits_; }
  std::unique_ptr<Memory> allocate(size_t bytes) override;
  std::unique_ptr<Pipeline> compile(const Shader& shader, const KernelCache* cache) override;
  std::unique_ptr<Queue> open_queue() override;

  const Api& api() const { return api_; }
  Handle handle() const { return device_; }
  Handle queue() const { return queue_; }
  uint32_t max_groups_along() const { return max_groups_along_; }

  // To be held around every call: OpenGL has one context, and all share one queue.
  std::unique_lock<std::recursive_mutex> lock() const { return std::unique_lock(mutex_); }

  // Throws if the device is lost, or if a call on this thread has failed since the last check. wgpu
  // aborts when it is handed commands that have failed, so check before that.
  void check(std::string_view action) const;

  // For a call that aborts when the device fails. That counts as losing it, and this throws.
  template <typename Call>
  void attempt(std::string_view action, const Call& call) {
    if (!os::returns_without_abort(call)) lose("it failed, or ran out of memory");
    check(action);
  }

  // Of each Memory and Pipeline. Unlike an address, it is never used again.
  uint64_t next_identity() { return ++identities_; }

 private:
  Handle best_adapter(Handle instance);
  void request_device(Handle adapter);
  void lose(std::string cause);

  Api api_;
  Traits traits_;
  Handle device_ = nullptr;
  Handle queue_ = nullptr;
  uint32_t max_groups_along_ = 0;
  mutable std::recursive_mutex mutex_;
  std::atomic<uint64_t> identities_ = 0;
  std::atomic<bool> is_lost_ = false;
  std::string loss_;  // written before is_lost_
};

class WgpuMemory : public Memory {
 public:
  WgpuMemory(WgpuDevice& device, size_t bytes, uint64_t usage);
  ~WgpuMemory() override;

  void* native_handle() const override { return buffer_.get(); }
  uint64_t identity() const { return identity_; }

 private:
  const WgpuDevice& device_;
  uint64_t identity_;
  Owner buffer_;
};

class WgpuPipeline : public Pipeline {
 public:
  WgpuPipeline(WgpuDevice& device, const Shader& shader);
  ~WgpuPipeline() override;
  WgpuPipeline(const WgpuPipeline&) = delete;
  WgpuPipeline& operator=(const WgpuPipeline&) = delete;

  Handle handle() const { return pipeline_.get(); }
  Handle group_layout() const { return group_layout_.get(); }
  uint64_t identity() const { return identity_; }

 private:
  const WgpuDevice& device_;
  uint64_t identity_;
  Owner group_layout_;
  Owner pipeline_;
};

std::unique_ptr<Queue> make_queue(WgpuDevice& device);

}  // namespace linnet::gpu::wgpu
