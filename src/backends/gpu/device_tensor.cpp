#include "backends/gpu/device_tensor.h"

#include <algorithm>
#include <cstring>
#include <mutex>
#include <vector>

#include "base/error.h"
#include "base/range.h"

namespace linnet::gpu {
namespace {

class GpuTensor : public DeviceTensor {
 public:
  GpuTensor(std::shared_ptr<Device> device, const Shape& shape, bool is_shared)
      : device_(std::move(device)),
        shape_(shape),
        bytes_(shape.checked_elements() * sizeof(float)) {
    const size_t room = round_up(std::max<int64_t>(static_cast<int64_t>(bytes_), 1), 16);
    if (room > device_->traits().max_buffer_bytes) {
      fail(ErrorCode::kHardware, "a tensor of {} bytes is past {}'s limit of {} for one buffer",
           bytes_, device_->traits().api, device_->traits().max_buffer_bytes);
    }
    memory_ = is_shared ? device_->allocate_shared(room) : device_->allocate(room);
    if (!memory_) on_host_.resize(room / sizeof(float));
    if (is_shared)
      shared_ = memory_ ? reinterpret_cast<float*>(memory_->host_address()) : on_host_.data();
    store(std::vector<float>(shape.elements()).data());
  }

  const Shape& shape() const override { return shape_; }
  float* shared_elements() const override { return shared_; }
  void* native_handle() const override { return memory_ ? memory_->native_handle() : nullptr; }
  void write(const float* elements) override { store(elements); }

  void read(float* elements) const override {
    if (bytes_ == 0) return;
    if (shared_ != nullptr) {
      std::memmove(elements, shared_, bytes_);
      return;
    }
    const std::lock_guard lock(mutex_);
    const std::byte* result = fresh_queue().download(*memory_, 0, bytes_);
    queue_->run();
    std::memcpy(elements, result, bytes_);
  }

  const Memory* memory_on(const Device& device) const {
    return &device == device_.get() ? memory_.get() : nullptr;
  }

 private:
  Queue& fresh_queue() const {
    if (!queue_) queue_ = device_->open_queue();
    queue_->clear();
    return *queue_;
  }

  void store(const float* elements) {
    if (bytes_ == 0) return;
    if (shared_ != nullptr) {
      std::memmove(shared_, elements, bytes_);
      return;
    }
    const std::lock_guard lock(mutex_);
    fresh_queue().upload(std::as_bytes(std::span(elements, shape_.elements())), *memory_, 0);
    queue_->run();
  }

  std::shared_ptr<Device> device_;
  Shape shape_;
  size_t bytes_;
  std::unique_ptr<Memory> memory_;
  std::vector<float> on_host_;
  float* shared_ = nullptr;
  mutable std::mutex mutex_;  // several sessions may read it at once
  mutable std::unique_ptr<Queue> queue_;
};

}  // namespace

std::unique_ptr<DeviceTensor> make_tensor(std::shared_ptr<Device> device, const Shape& shape,
                                          bool is_shared) {
  return std::make_unique<GpuTensor>(std::move(device), shape, is_shared);
}

const Memory* memory_on(const DeviceTensor& tensor, const Device& device) {
  const auto* own = dynamic_cast<const GpuTensor*>(&tensor);
  return own != nullptr ? own->memory_on(device) : nullptr;
}

}  // namespace linnet::gpu
