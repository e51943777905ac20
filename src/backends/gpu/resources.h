// What all programs of one backend share of their device: its memory, and the compiled kernels.
#pragma once

#include <atomic>
#include <map>
#include <mutex>

#include "backends/gpu/device.h"
#include "base/tensor.h"

namespace linnet::gpu {

// Thread-safe.
class Resources : public std::enable_shared_from_this<Resources> {
 public:
  // A shader that is compiled when it is first needed.
  class Code {
   public:
    Code(const Resources& resources, Shader shader)
        : resources_(resources), shader_(std::move(shader)) {}

    const Pipeline& pipeline();

   private:
    const Resources& resources_;
    Shader shader_;
    std::mutex mutex_;
    std::unique_ptr<Pipeline> pipeline_;
  };

  Resources(std::shared_ptr<Device> device, size_t max_bytes,
            std::shared_ptr<const KernelCache> cache)
      : device_(std::move(device)), max_bytes_(max_bytes), cache_(std::move(cache)) {}

  Device& device() const { return *device_; }
  size_t used_bytes() const { return used_bytes_; }

  // Throws, with ErrorCode::kHardware, past a limit of the device or of the user's.
  std::shared_ptr<const Memory> allocate(size_t bytes);

  // Equal shaders share one, which lasts as long as this object.
  Code& code_for(Shader shader);

 private:
  std::shared_ptr<Device> device_;
  size_t max_bytes_;
  std::shared_ptr<const KernelCache> cache_;
  std::atomic<size_t> used_bytes_ = 0;
  std::mutex mutex_;
  std::map<std::string, Code> codes_;
};

// The bytes of a tensor on a device, where a bool is a float. They may lie in `room`.
std::span<const std::byte> as_floats(const TensorView& tensor, std::vector<float>& room);

}  // namespace linnet::gpu
