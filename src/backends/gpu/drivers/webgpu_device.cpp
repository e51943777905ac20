// A browser's WebGPU. Its objects live in bindings/js/src/webgpu, and are numbers here.
#include <algorithm>
#include <vector>

#include "backends/gpu/drivers/drivers.h"
#include "base/arena.h"
#include "base/os/script.h"

namespace linnet::gpu {
namespace {

constexpr const char* kService = "webgpu";

script::Answer ask(const char* method, std::initializer_list<script::Argument> arguments) {
  return script::call(kService, method, arguments);
}

double number(size_t value) { return static_cast<double>(value); }

class Remote {
 public:
  explicit Remote(const script::Answer& made) : handle_(made.number) {}
  ~Remote() { script::release(kService, "release", handle_); }
  Remote(const Remote&) = delete;
  Remote& operator=(const Remote&) = delete;

  double handle() const { return handle_; }

 private:
  double handle_;
};

class WebMemory : public Memory, public Remote {
 public:
  explicit WebMemory(size_t bytes) : Memory(bytes), Remote(ask("allocate", {number(bytes)})) {}

  void* native_handle() const override { return nullptr; }
};

class WebPipeline : public Pipeline, public Remote {
 public:
  using Remote::Remote;
};

double handle_of(const Memory& memory) { return static_cast<const WebMemory&>(memory).handle(); }

class WebQueue : public Queue, Remote {
 public:
  WebQueue() : Remote(ask("openQueue", {})) {}

  void upload(std::span<const std::byte> bytes, const Memory& target, size_t offset) override {
    ask("upload", {handle(), bytes, handle_of(target), number(offset)});
  }

  const std::byte* download(const Memory& source, size_t offset, size_t bytes) override {
    const std::span<const std::byte> room = staging_.take<std::byte>(static_cast<int64_t>(bytes));
    ask("download", {handle(), handle_of(source), number(offset), room});
    return room.data();
  }

  void copy(const Memory& source, const Memory& target, size_t bytes) override {
    ask("copy", {handle(), handle_of(source), handle_of(target), number(bytes)});
  }

  void launch(const Launch& launch) override {
    buffers_.clear();
    for (const Memory* buffer : launch.buffers) {
      buffers_.push_back(static_cast<int32_t>(handle_of(*buffer)));
    }
    ask("launch", {handle(), static_cast<const WebPipeline*>(launch.pipeline)->handle(),
                   static_cast<double>(launch.groups), std::as_bytes(std::span(buffers_)),
                   std::as_bytes(launch.parameters)});
  }

  void run() override { ask("run", {handle()}); }

  void clear() override {
    script::release(kService, "clear", handle());
    staging_.reset();
  }

 private:
  Arena staging_;
  std::vector<int32_t> buffers_;
};

class WebDevice : public Device {
 public:
  WebDevice() {
    const auto limit = [](std::string_view name) {
      return static_cast<size_t>(std::min(ask("limit", {name}).number, number(kMaxBufferBytes)));
    };
    const bool is_software = ask("isSoftware", {}).number != 0;
    // A page is told neither what kind of GPU it has, nor how large.
    traits_ = {
        .api = kService,
        .name = ask("name", {}).text,
        .kind = is_software ? Kind::kSoftware : Kind::kIntegrated,
        .compute_units = is_software ? 2 : 12,
        .max_buffer_bytes = std::min(limit("maxStorageBufferBindingSize"), limit("maxBufferSize")),
        .max_buffers = limit("maxStorageBuffersPerShaderStage"),
        .max_threads = static_cast<int>(std::min(limit("maxComputeInvocationsPerWorkgroup"),
                                                 limit("maxComputeWorkgroupSizeX"))),
        .max_shared_bytes = limit("maxComputeWorkgroupStorageSize"),
        .launch_us = 20,
        .wait_us = 1000};
    if (is_software) traits_.max_iterations = 60'000;  // it may be llvmpipe
  }

  const Traits& traits() const override { return traits_; }

  std::unique_ptr<Memory> allocate(size_t bytes) override {
    return std::make_unique<WebMemory>(bytes);
  }

  // The browser keeps its own cache.
  std::unique_ptr<Pipeline> compile(const Shader& shader, const KernelCache* /*cache*/) override {
    std::string uses;
    for (const Shader::Buffer& buffer : shader.buffers) {
      uses += buffer.use == Use::kWritten ? 'w' : 'r';
    }
    return std::make_unique<WebPipeline>(
        ask("compile", {print(shader, Dialect::kWgsl), shader.entry(), uses}));
  }

  std::unique_ptr<Queue> open_queue() override { return std::make_unique<WebQueue>(); }

 private:
  Traits traits_;
};

}  // namespace

std::unique_ptr<Device> open_webgpu() { return std::make_unique<WebDevice>(); }

}  // namespace linnet::gpu
