#include <algorithm>
#include <array>
#include <mutex>
#include <utility>
#include <vector>

#include "backends/gpu/drivers/drivers.h"
#include "backends/gpu/drivers/opencl_api.h"
#include "base/arena.h"
#include "base/error.h"

namespace linnet::gpu {
namespace opencl {
namespace {

using Owner = std::unique_ptr<void, int (*)(Handle)>;

void check(int status, std::string_view action) {
  if (status == 0) return;
  constexpr int kNoDeviceMemory = -4;
  constexpr int kNoHostMemory = -6;
  const bool lacks_room = status <= kNoDeviceMemory && status >= kNoHostMemory;
  fail(ErrorCode::kHardware, "OpenCL cannot {}: {}error {}", action,
       lacks_room ? "out of memory or resources, " : "", status);
}

struct ClMemory : Memory {
  ClMemory(size_t bytes, Owner owner) : Memory(bytes), buffer(std::move(owner)) {}
  void* native_handle() const override { return buffer.get(); }

  Owner buffer;
};

struct ClPipeline : Pipeline {
  ClPipeline(Owner owner, size_t group_size) : kernel(std::move(owner)), threads(group_size) {}

  Owner kernel;
  size_t threads;
  mutable std::mutex mutex;  // its arguments are part of the kernel
};

// OpenCL cannot record, so commands go to the driver at once, and run() only waits.
class ClQueue : public Queue {
 public:
  ClQueue(const Api& api, Owner queue) : api_(api), queue_(std::move(queue)) {}
  ~ClQueue() override { api_.finish(queue_.get()); }
  ClQueue(const ClQueue&) = delete;
  ClQueue& operator=(const ClQueue&) = delete;

  void upload(std::span<const std::byte> bytes, const Memory& target, size_t offset) override {
    const std::span<std::byte> staged = staging_.take<std::byte>(std::ssize(bytes));
    std::ranges::copy(bytes, staged.begin());
    check(api_.write(in_use(), target.native_handle(), 0, offset, staged.size(), staged.data(), 0,
                     nullptr, nullptr),
          "copy to the device");
  }

  const std::byte* download(const Memory& source, size_t offset, size_t bytes) override {
    std::byte* staged = staging_.take<std::byte>(static_cast<int64_t>(bytes)).data();
    check(
        api_.read(in_use(), source.native_handle(), 0, offset, bytes, staged, 0, nullptr, nullptr),
        "copy from the device");
    return staged;
  }

  void copy(const Memory& source, const Memory& target, size_t bytes) override {
    check(api_.copy(in_use(), source.native_handle(), target.native_handle(), 0, 0, bytes, 0,
                    nullptr, nullptr),
          "copy on the device");
  }

  void launch(const Launch& launch) override {
    constexpr std::string_view kAction = "launch a kernel";
    const auto& pipeline = static_cast<const ClPipeline&>(*launch.pipeline);
    const std::lock_guard lock(pipeline.mutex);
    Handle kernel = pipeline.kernel.get();
    uint32_t index = 0;
    for (const Memory* buffer : launch.buffers) {
      Handle handle = buffer->native_handle();
      check(api_.set_argument(kernel, index++, sizeof(handle), static_cast<const void*>(&handle)),
            kAction);
    }
    for (const int32_t& value : launch.parameters)
      check(api_.set_argument(kernel, index++, sizeof(value), &value), kAction);
    const size_t threads = pipeline.threads * launch.groups;
    check(
        api_.launch(in_use(), kernel, 1, nullptr, &threads, &pipeline.threads, 0, nullptr, nullptr),
        kAction);
  }

  void run() override {
    is_busy_ = false;
    check(api_.finish(queue_.get()), "finish its work");
  }

  void clear() override {
    if (std::exchange(is_busy_, false)) api_.finish(queue_.get());
    staging_.reset();
  }

 private:
  Handle in_use() {
    is_busy_ = true;
    return queue_.get();
  }

  const Api& api_;
  Owner queue_;
  Arena staging_;
  bool is_busy_ = false;
};

class ClDevice : public Device {
 public:
  ClDevice() : device_(best_device()) {
    traits_ = {.api = "opencl",
               .name = text_of(kName),
               .kind = kind_of(device_),
               .dialect = Dialect::kOpenCl,
               .compute_units = static_cast<int>(fact_of<uint32_t>(device_, kComputeUnits)),
               .max_buffer_bytes = static_cast<size_t>(
                   std::min<uint64_t>(fact_of<uint64_t>(device_, kMaxAllocation), kMaxBufferBytes)),
               .max_threads = static_cast<int>(fact_of<size_t>(device_, kMaxGroupSize)),
               .max_shared_bytes = static_cast<size_t>(fact_of<uint64_t>(device_, kLocalBytes)),
               .wait_us = 50};
    identity_ = fmt::format("OpenCL {} {}\n", traits_.name, text_of(kDriverVersion));
    int status = 0;
    context_ = api_.create_context(nullptr, 1, &device_, nullptr, nullptr, &status);
    check(status, "open the device");
  }

  const Traits& traits() const override { return traits_; }

  std::unique_ptr<Memory> allocate(size_t bytes) override {
    int status = 0;
    Owner buffer(api_.create_buffer(context_, kReadWrite, bytes, nullptr, &status),
                 api_.release_buffer);
    check(status, fmt::format("find {} bytes", bytes));
    return std::make_unique<ClMemory>(bytes, std::move(buffer));
  }

  std::unique_ptr<Pipeline> compile(const Shader& shader, const KernelCache* cache) override {
    // PoCL has a cache of its own, and would compile each kernel a second time for ours.
    if (traits_.kind == Kind::kSoftware) cache = nullptr;
    const std::string source = print(shader, Dialect::kOpenCl);
    Owner program = from_binary(cache != nullptr ? cache->find(identity_ + source) : "");
    if (!program) {
      program = from_source(source);
      if (cache != nullptr) cache->keep(identity_ + source, binary_of(program.get()));
    }
    int status = 0;
    Owner kernel(api_.create_kernel(program.get(), shader.entry().c_str(), &status),
                 api_.release_kernel);
    check(status, "load a kernel");
    return std::make_unique<ClPipeline>(std::move(kernel), shader.threads);
  }

  std::unique_ptr<Queue> open_queue() override {
    int status = 0;
    Owner queue(api_.create_queue(context_, device_, 0, &status), api_.release_queue);
    check(status, "open a queue");
    return std::make_unique<ClQueue>(api_, std::move(queue));
  }

 private:
  template <typename T>
  T fact_of(Handle device, Query query) const {
    T fact{};
    check(api_.device_info(device, query, sizeof(T), &fact, nullptr), "describe a device");
    return fact;
  }

  std::string text_of(Query query) const {
    return fact_of<std::array<char, 1024>>(device_, query).data();
  }

  Kind kind_of(Handle device) const {
    if ((fact_of<uint64_t>(device, kType) & kTypeGpu) == 0) return Kind::kSoftware;
    return fact_of<uint32_t>(device, kSharesHostMemory) != 0 ? Kind::kIntegrated : Kind::kDiscrete;
  }

  // Both calls report an error where they find none.
  Handle best_device() const {
    constexpr uint32_t kMost = 16;
    std::array<Handle, kMost> platforms{};
    uint32_t count = 0;
    if (api_.platforms(kMost, platforms.data(), &count) != 0) count = 0;
    std::vector<Handle> all;
    for (Handle platform : std::span(platforms).first(std::min(count, kMost))) {
      std::array<Handle, kMost> devices{};
      uint32_t found = 0;
      if (api_.devices(platform, kAllTypes, kMost, devices.data(), &found) != 0) continue;
      all.insert(all.end(), devices.begin(), devices.begin() + std::min(found, kMost));
    }
    if (all.empty()) fail(ErrorCode::kHardware, "no OpenCL driver offers a device");
    return std::ranges::min(all, {}, [this](Handle device) { return kind_of(device); });
  }

  bool builds(const Owner& program) const {
    return api_.build(program.get(), 1, &device_, "-w", nullptr, nullptr) == 0;
  }

  // Null if there is none, or the driver no longer takes it.
  Owner from_binary(const std::string& binary) const {
    Owner program(nullptr, api_.release_program);
    if (binary.empty()) return program;
    const char* bytes = binary.data();
    const size_t size = binary.size();
    program.reset(api_.from_binary(context_, 1, &device_, &size, &bytes, nullptr, nullptr));
    if (program && !builds(program)) program.reset();
    return program;
  }

  Owner from_source(const std::string& source) const {
    const char* text = source.c_str();
    int status = 0;
    Owner program(api_.from_source(context_, 1, &text, nullptr, &status), api_.release_program);
    check(status, "compile a kernel");
    if (builds(program)) return program;
    size_t size = 0;
    api_.build_info(program.get(), device_, kBuildLog, 0, nullptr, &size);
    std::string log(size, '\0');
    api_.build_info(program.get(), device_, kBuildLog, size, log.data(), nullptr);
    fail(ErrorCode::kHardware, "OpenCL cannot compile a kernel: {}", log.c_str());
  }

  std::string binary_of(Handle program) const {
    size_t size = 0;
    check(api_.program_info(program, kBinarySizes, sizeof(size), &size, nullptr), "save a kernel");
    std::string binary(size, '\0');
    char* bytes = binary.data();
    check(api_.program_info(program, kBinaries, sizeof(bytes), static_cast<void*>(&bytes), nullptr),
          "save a kernel");
    return binary;
  }

  Api api_;
  Handle device_;
  Handle context_ = nullptr;
  Traits traits_;
  std::string identity_;
};

}  // namespace
}  // namespace opencl

std::unique_ptr<Device> open_opencl() { return std::make_unique<opencl::ClDevice>(); }

}  // namespace linnet::gpu
