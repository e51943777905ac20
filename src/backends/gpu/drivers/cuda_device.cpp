#include "backends/gpu/drivers/cuda_device.h"

#include "backends/gpu/drivers/drivers.h"
#include "base/error.h"

namespace linnet::gpu {
namespace cuda {
namespace {

class CudaMemory : public Memory {
 public:
  CudaMemory(const CudaDevice& device, size_t bytes, bool is_shared)
      : Memory(bytes), device_(device) {
    const CudaDevice::Scope scope(device);
    const std::string action = fmt::format("find {} bytes", bytes);
    if (!is_shared) {
      device.check(device.api().allocate(&address_, bytes), action);
      return;
    }
    device.check(device.api().allocate_host(&on_host_, bytes, kMappedOnDevice), action);
    const int status = device.api().address_on_device(&address_, on_host_, 0);
    if (status != 0) device.api().free_host(on_host_);
    device.check(status, action);
  }

  ~CudaMemory() override {
    const CudaDevice::Scope scope(device_);
    if (on_host_ != nullptr) {
      device_.api().free_host(on_host_);
    } else {
      device_.api().free(address_);
    }
  }

  // NOLINTNEXTLINE(performance-no-int-to-ptr): it is an address on the device
  void* native_handle() const override { return reinterpret_cast<void*>(address_); }
  std::byte* host_address() const override { return static_cast<std::byte*>(on_host_); }

 private:
  const CudaDevice& device_;
  Address address_ = 0;
  void* on_host_ = nullptr;
};

}  // namespace

Traits traits_for(int capability, int multiprocessors) {
  return {.api = "cuda",
          .dialect = Dialect::kCuda,
          .compute_units = multiprocessors,
          .has_subgroups = true,
          .has_tensor_cores = capability >= 80,
          .max_threads = 1024,
          .max_shared_bytes = 48 << 10,
          .launch_us = 1.2,
          .wait_us = 20};
}

Shader copy_shader() {
  return {.name = "copy",
          .threads = 256,
          .buffers = {{"to", "uint", Use::kWritten}, {"source", "uint", Use::kRead}},
          .parameter_count = 1,
          .body = R"(
int first = (group * 256 + thread) * 4;
await_inputs();
if (first + 4 <= p0 && ((size_t)to | (size_t)source) % 16 == 0) {
  *(uint4*)(to + first) = *(const uint4*)(source + first);
} else {
  for (int at = first; at < min(first + 4, p0); at++) {
    to[at] = source[at];
  }
}
)"};
}

CudaDevice::CudaDevice() {
  int version = 0;
  int device = 0;
  check(api_.initialize(0), "start");
  check(api_.version(&version), "tell its version");
  if (version < kLeastVersion) {
    fail(ErrorCode::kHardware, "NVIDIA's driver is for CUDA {}.{}, and 12.3 is needed",
         version / 1000, version % 1000 / 10);
  }
  check(api_.get_device(&device, 0), "find a GPU");
  const auto attribute = [&](int which) {
    int value = 0;
    check(api_.attribute(&value, which, device), "describe the GPU");
    return value;
  };
  const int capability = 10 * attribute(kCapabilityMajor) + attribute(kCapabilityMinor);
  traits_ = traits_for(capability, attribute(kMultiprocessorCount));
  if (attribute(kIsIntegrated) != 0) traits_.kind = Kind::kIntegrated;
  std::array<char, 256> name{};
  check(api_.device_name(name.data(), name.size(), device), "name the GPU");
  traits_.name = name.data();
  compiler_.emplace(version / 1000, capability);
  starts_early_ = compiler_->target() >= 90;
  traits_.has_tensor_cores = compiler_->target() >= 80;
  check(api_.retain_context(&context_, device), "open the GPU");
}

void CudaDevice::check(int status, std::string_view action) const {
  if (status == 0) return;
  const char* text = nullptr;
  api_.error_text(status, &text);
  fail(ErrorCode::kHardware, "CUDA cannot {}: {}", action,
       text != nullptr ? text : "no cause given");
}

CudaDevice::Scope::Scope(const CudaDevice& device)
    : api_(device.api_.push_context(device.context_) == 0 ? &device.api_ : nullptr) {}

CudaDevice::Scope::~Scope() {
  Handle popped = nullptr;
  if (api_ != nullptr) api_->pop_context(&popped);
}

std::unique_ptr<Memory> CudaDevice::allocate(size_t bytes) {
  return std::make_unique<CudaMemory>(*this, bytes, /*is_shared=*/false);
}

std::unique_ptr<Memory> CudaDevice::allocate_shared(size_t bytes) {
  return std::make_unique<CudaMemory>(*this, bytes, /*is_shared=*/true);
}

std::unique_ptr<Pipeline> CudaDevice::load(const Shader& shader, const KernelCache* cache) {
  const std::string source = print(shader, Dialect::kCuda);
  const std::string key = compiler_->identity() + source;
  std::string binary = cache != nullptr ? cache->find(key) : "";
  if (binary.empty()) {
    binary = compiler_->compile(source);
    if (cache != nullptr) cache->keep(key, binary);
  }
  return std::make_unique<CudaPipeline>(*this, shader, binary);
}

const Pipeline& CudaDevice::copier(const KernelCache* cache) {
  const std::lock_guard lock(mutex_);
  if (!copier_) copier_ = load(copy_shader(), cache);
  return *copier_;
}

std::unique_ptr<Pipeline> CudaDevice::compile(const Shader& shader, const KernelCache* cache) {
  copier(cache);  // while there is a cache at hand
  return load(shader, cache);
}

std::unique_ptr<Queue> CudaDevice::open_queue() { return make_queue(*this, copier(nullptr)); }

CudaPipeline::CudaPipeline(const CudaDevice& device, const Shader& shader,
                           const std::string& binary)
    : device_(device), threads_(shader.threads) {
  const CudaDevice::Scope scope(device);
  device.check(device.api().load_module(&module_, binary.data()), "load a kernel");
  const int status = device.api().get_function(&function_, module_, shader.entry().c_str());
  if (status != 0) device.api().unload_module(module_);
  device.check(status, "load a kernel");
}

CudaPipeline::~CudaPipeline() {
  const CudaDevice::Scope scope(device_);
  device_.api().unload_module(module_);
}

}  // namespace cuda

std::unique_ptr<Device> open_cuda() { return std::make_unique<cuda::CudaDevice>(); }

}  // namespace linnet::gpu
