// One Session's buffers and commands. The handle of a tensor is its Memory.
#pragma once

#include <functional>
#include <map>
#include <vector>

#include "backends/gpu/resources.h"
#include "runtime/accelerator.h"

namespace linnet::gpu {

inline const Memory* memory_of(const TensorView& on_device) {
  return static_cast<const Memory*>(on_device.data);
}

class GpuSession : public DeviceSession {
 public:
  using Buffer = std::shared_ptr<const Memory>;
  using Receiver = std::function<void(const std::byte*)>;

  // What a kernel keeps of a decoder's cache from run to run.
  struct Mirror {
    Buffer buffer;
    const void* original = nullptr;  // the host's cache
    int64_t capacity = 0;
    int64_t rows = 0;  // that are the same in both
  };

  explicit GpuSession(std::shared_ptr<Resources> resources);

  void* room(int slot, int64_t elements) override;
  int64_t allocations() const override { return allocations_; }
  void upload(const TensorView& source, const TensorView& on_device) override;
  void download(const TensorView& on_device, const TensorView& target) override;
  void copy_in(const DeviceTensor& source, const TensorView& on_device) override;
  void copy_out(const TensorView& on_device, DeviceTensor& target) override;
  void finish() override;
  void discard() override;

  Queue& queue();  // for a command

  // Makes `buffer` that large, and may lose its contents. Recorded commands keep the old one.
  const Memory& reserve(Buffer& buffer, size_t bytes);

  Buffer& scratch(size_t index) { return scratch_[index]; }
  Buffer& table() { return table_; }
  Mirror& mirror(const void* kernel) { return mirrors_[kernel]; }

  // Fetches bytes that no later command changes, after all commands.
  void download_at_end(const Memory& source, size_t offset, size_t bytes, Receiver receive);

  // Room for the arguments of a launch.
  std::vector<const Memory*> buffers;
  std::vector<int32_t> parameters;

 private:
  struct Download {
    const Memory* source = nullptr;  // null once it is recorded
    size_t offset = 0;
    size_t bytes = 0;
    Receiver receive;
    const std::byte* result = nullptr;
  };

  std::shared_ptr<Resources> resources_;
  std::vector<Buffer> slots_;
  std::map<size_t, Buffer> scratch_;
  Buffer table_;
  std::map<const void*, Mirror> mirrors_;
  std::vector<Buffer> retired_;
  std::unique_ptr<Queue> queue_;
  std::vector<Download> downloads_;
  std::vector<float> staging_;
  bool has_commands_ = false;
  int64_t allocations_ = 0;
};

}  // namespace linnet::gpu
