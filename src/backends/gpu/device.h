// All that the backend asks of a driver: buffers, kernels and recorded commands. A device knows no
// operator. What fails throws an Error with ErrorCode::kHardware.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "backends/gpu/emit/shader.h"
#include "backends/gpu/kernel_cache.h"

namespace linnet::gpu {

enum class Kind : uint8_t { kDiscrete, kIntegrated, kSoftware };

// Kernels index with 32-bit integers, and may round an index up to a whole tile.
inline constexpr size_t kMaxBufferBytes = size_t{1} << (sizeof(size_t) > 4 ? 32 : 30);

struct Traits {
  std::string api;   // "vulkan"
  std::string name;  // "NVIDIA H100"
  Kind kind = Kind::kDiscrete;
  Dialect dialect = Dialect::kWgsl;
  int compute_units = 1;
  bool has_subgroups = false;
  bool has_tensor_cores = false;

  size_t max_buffer_bytes = kMaxBufferBytes;
  size_t max_buffers = 64;  // of one kernel
  int max_threads = 256;    // of one group
  size_t max_shared_bytes = 16 << 10;
  int64_t max_iterations = INT64_MAX;  // of all the loops of one thread

  // Rough costs, for placement.
  double launch_us = 5;
  double wait_us = 100;

  std::string describe() const;
};

// It must outlive the running of the commands that name it.
class Memory {
 public:
  explicit Memory(size_t bytes) : bytes_(bytes) {}
  virtual ~Memory() = default;
  Memory(const Memory&) = delete;
  Memory& operator=(const Memory&) = delete;

  size_t bytes() const { return bytes_; }
  virtual void* native_handle() const = 0;
  virtual std::byte* host_address() const { return nullptr; }

 private:
  size_t bytes_;
};

// A compiled Shader.
class Pipeline {
 public:
  virtual ~Pipeline() = default;
};

struct Launch {
  const Pipeline* pipeline = nullptr;
  std::span<const Memory* const> buffers;  // one that is written appears once
  std::span<const int32_t> parameters;
  int32_t groups = 0;
};

// Commands that run in order, no later than run(). For one thread at a time. Offsets and sizes are
// multiples of 4, and sizes are not 0.
class Queue {
 public:
  virtual ~Queue() = default;

  // The bytes are copied at once.
  virtual void upload(std::span<const std::byte> bytes, const Memory& target, size_t offset) = 0;
  // Where the bytes will be, from run() until clear().
  virtual const std::byte* download(const Memory& source, size_t offset, size_t bytes) = 0;
  virtual void copy(const Memory& source, const Memory& target, size_t bytes) = 0;
  virtual void launch(const Launch& launch) = 0;

  virtual void run() = 0;  // and wait
  // Starts afresh. Commands that were not run may or may not have had their effect.
  virtual void clear() = 0;
};

// Thread-safe. It outlives all that it makes.
class Device {
 public:
  virtual ~Device() = default;

  virtual const Traits& traits() const = 0;

  // `bytes` is a multiple of 16, within the traits' limit. The contents are undefined.
  virtual std::unique_ptr<Memory> allocate(size_t bytes) = 0;
  // The same with a host_address(), or null if the driver has no such memory.
  virtual std::unique_ptr<Memory> allocate_shared(size_t /*bytes*/) { return nullptr; }

  // `cache` may be null.
  virtual std::unique_ptr<Pipeline> compile(const Shader& shader, const KernelCache* cache) = 0;

  virtual std::unique_ptr<Queue> open_queue() = 0;
};

}  // namespace linnet::gpu
