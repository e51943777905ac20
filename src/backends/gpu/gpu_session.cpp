#include "backends/gpu/gpu_session.h"

#include <algorithm>
#include <bit>

#include "backends/gpu/device_tensor.h"
#include "base/convert.h"
#include "base/error.h"

namespace linnet::gpu {

GpuSession::GpuSession(std::shared_ptr<Resources> resources) : resources_(std::move(resources)) {}

Queue& GpuSession::queue() {
  if (!queue_) queue_ = resources_->device().open_queue();
  has_commands_ = true;
  return *queue_;
}

// Allocating takes longer than a short run, so a buffer has room for longer inputs if there is any.
const Memory& GpuSession::reserve(Buffer& buffer, size_t bytes) {
  constexpr size_t kLeastBytes = 256 << 10;
  constexpr size_t kMostSpareBytes = 128 << 20;
  if (buffer && buffer->bytes() >= bytes) return *buffer;
  const size_t ample = std::min(std::max(std::bit_ceil(bytes) * (buffer ? 2 : 1), kLeastBytes),
                                bytes + kMostSpareBytes);
  if (buffer) retired_.push_back(std::move(buffer));
  ++allocations_;
  try {
    buffer = resources_->allocate(ample);
  } catch (const Error&) {
    buffer = resources_->allocate(bytes);
  }
  return *buffer;
}

void* GpuSession::room(int slot, int64_t elements) {
  if (slot >= std::ssize(slots_)) slots_.resize(slot + 1);
  return const_cast<Memory*>(&reserve(slots_[slot], elements * sizeof(float)));
}

void GpuSession::upload(const TensorView& source, const TensorView& on_device) {
  queue().upload(as_floats(source, staging_), *memory_of(on_device), 0);
}

void GpuSession::download(const TensorView& on_device, const TensorView& target) {
  const auto receive = [target](const std::byte* floats) {
    if (target.dtype == DType::kF32) {
      std::copy_n(floats, target.byte_size(), target.bytes());
    } else {
      convert(DType::kF32, floats, 1, target.dtype, target.data, target.elements());
    }
  };
  downloads_.push_back(
      {.receive = receive,
       .result = queue().download(*memory_of(on_device), 0, target.elements() * sizeof(float))});
}

void GpuSession::download_at_end(const Memory& source, size_t offset, size_t bytes,
                                 Receiver receive) {
  downloads_.push_back({&source, offset, bytes, std::move(receive)});
}

void GpuSession::copy_in(const DeviceTensor& source, const TensorView& on_device) {
  if (const Memory* memory = memory_on(source, resources_->device())) {
    queue().copy(*memory, *memory_of(on_device), on_device.byte_size());
    return;
  }
  staging_.resize(on_device.elements());
  source.read(staging_.data());
  upload({DType::kF32, on_device.shape, staging_.data()}, on_device);
}

void GpuSession::copy_out(const TensorView& on_device, DeviceTensor& target) {
  if (on_device.elements() == 0) return;
  if (const Memory* memory = memory_on(target, resources_->device())) {
    queue().copy(*memory_of(on_device), *memory, on_device.byte_size());
    return;
  }
  download_at_end(
      *memory_of(on_device), 0, on_device.byte_size(),
      [&target](const std::byte* bytes) { target.write(reinterpret_cast<const float*>(bytes)); });
}

void GpuSession::finish() {
  for (Download& download : downloads_) {
    if (download.source != nullptr)
      download.result = queue().download(*download.source, download.offset, download.bytes);
  }
  if (has_commands_) queue_->run();
  for (const Download& download : downloads_) download.receive(download.result);
  discard();
}

void GpuSession::discard() {
  if (has_commands_) queue_->clear();
  has_commands_ = false;
  downloads_.clear();
  retired_.clear();
}

}  // namespace linnet::gpu
