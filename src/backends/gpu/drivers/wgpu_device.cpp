#include "backends/gpu/drivers/wgpu_device.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "backends/gpu/drivers/drivers.h"
#include "base/error.h"
#include "base/os/system.h"

namespace linnet::gpu {
namespace wgpu {
namespace {

// wgpu reports an error on the thread whose call caused it.
thread_local std::string first_error;

// On one line.
std::string to_string(Text text) {
  std::string line;
  for (const char letter : std::string_view(text.data, text.data != nullptr ? text.length : 0)) {
    const bool is_space = letter == ' ' || letter == '\n';
    if (!is_space) line += letter;
    if (is_space && !line.empty() && line.back() != ' ') line += ' ';
  }
  if (line.ends_with(' ')) line.pop_back();
  return line;
}

void note_error(const Handle* /*device*/, uint32_t /*kind*/, Text message, void* /*user*/,
                void* /*unused*/) {
  if (first_error.empty()) first_error = to_string(message);
}

// OpenGL tells nothing of a device but its name.
Kind kind_of(uint32_t type, const std::string& name) {
  for (const char* software : {"llvmpipe", "softpipe", "SwiftShader", "Basic Render"}) {
    if (name.find(software) != std::string::npos) return Kind::kSoftware;
  }
  if (type == kCpu) return Kind::kSoftware;
  return type == kDiscreteGpu || name.starts_with("NVIDIA") ? Kind::kDiscrete : Kind::kIntegrated;
}

}  // namespace

WgpuDevice::WgpuDevice(std::string_view api) : traits_{.api = std::string(api)} {
  const uint32_t major = api_.version() >> 24U;  // 0 in a build that was not told
  if (major != 0 && major != kMajorVersion) {
    fail(ErrorCode::kHardware, "wgpu-native is version {}, and {} is needed", major, kMajorVersion);
  }
  const InstanceExtras extras = {.backends = api == "vulkan"   ? kVulkan
                                             : api == "opengl" ? kOpenGl
                                                               : kMetal};
  const InstanceDescriptor descriptor = {&extras};
  request_device(best_adapter(api_.create_instance(&descriptor)));

  // No API but CUDA and OpenCL tells this, so it is that of a middling device of each kind.
  constexpr int kComputeUnits[] = {64, 12, 2};
  traits_.compute_units = kComputeUnits[static_cast<size_t>(traits_.kind)];
  // llvmpipe silently ends a thread's loops after 65,535 iterations.
  if (traits_.name.find("llvmpipe") != std::string::npos) traits_.max_iterations = 60'000;
}

Handle WgpuDevice::best_adapter(Handle instance) {
  std::vector<Handle> adapters(api_.adapters(instance, nullptr, nullptr));
  if (adapters.empty()) {
    fail(ErrorCode::kHardware, "no driver for {} offers a device", traits_.api);
  }
  api_.adapters(instance, nullptr, adapters.data());
  Handle best = nullptr;
  std::string version;
  for (Handle adapter : adapters) {
    AdapterInfo info;
    api_.adapter_info(adapter, &info);
    const std::string name = to_string(info.device);
    const Kind kind = kind_of(info.type, name);
    const std::string driver = to_string(info.description);
    api_.free_adapter_info(info);
    if (best != nullptr && kind >= traits_.kind) continue;
    best = adapter;
    traits_.name = name;
    traits_.kind = kind;
    version = driver;
  }
  // wgpu asks for OpenGL 3.3. Mesa answers with its latest version, and NVIDIA with just that one.
  if (traits_.api == "opengl" && version.starts_with("3.")) {
    fail(ErrorCode::kHardware, "{} gives wgpu OpenGL {}, which has no compute shaders; use vulkan",
         traits_.name, version);
  }
  return best;
}

void WgpuDevice::request_device(Handle adapter) {
  Limits limits;
  api_.adapter_limits(adapter, &limits);
  if (limits.threads == 0 || limits.storage_buffers == 0) {
    fail(ErrorCode::kHardware, "{} offers no compute shaders through {}", traits_.name,
         traits_.api);
  }
  traits_.has_subgroups = api_.has_feature(adapter, kSubgroupFeature) != 0;
  traits_.max_buffer_bytes =
      std::min<uint64_t>({limits.storage_binding_bytes, limits.buffer_bytes, kMaxBufferBytes});
  traits_.max_buffers = limits.storage_buffers;
  traits_.max_threads = static_cast<int>(std::min(limits.threads, limits.threads_along[0]));
  traits_.max_shared_bytes = limits.shared_bytes;
  max_groups_along_ = limits.groups_along;

  const auto on_loss = [](const Handle*, uint32_t, Text message, void* user, void*) {
    static_cast<WgpuDevice*>(user)->lose(to_string(message));
  };
  const auto on_device = [](uint32_t status, Handle made, Text message, void* user, void*) {
    if (status == kSuccess) *static_cast<Handle*>(user) = made;
    if (status != kSuccess) first_error = to_string(message);
  };
  const DeviceDescriptor descriptor = {.feature_count = traits_.has_subgroups ? 1U : 0U,
                                       .features = &kSubgroupFeature,
                                       .limits = &limits,
                                       .on_loss = {.function = on_loss, .user = this},
                                       .on_error = note_error};
  // wgpu-native answers before it returns.
  api_.request_device(adapter, &descriptor,
                      {.function = on_device, .user = static_cast<void*>(&device_)});
  check(fmt::format("open {}", traits_.name));
  queue_ = api_.queue_of(device_);
}

void WgpuDevice::lose(std::string cause) {
  if (is_lost_) return;
  loss_ = cause.empty() ? "its driver gave no reason" : std::move(cause);
  is_lost_ = true;
}

void WgpuDevice::check(std::string_view action) const {
  const std::string error = std::exchange(first_error, {});
  if (is_lost_) fail(ErrorCode::kHardware, "the device {} is lost: {}", traits_.api, loss_);
  if (!error.empty()) fail(ErrorCode::kHardware, "{} cannot {}: {}", traits_.api, action, error);
}

std::unique_ptr<Memory> WgpuDevice::allocate(size_t bytes) {
  return std::make_unique<WgpuMemory>(*this, bytes, kAsStorage | kCopySource | kCopyTarget);
}

// wgpu-native gives out no binaries, so the only cache on disk is the driver's own.
std::unique_ptr<Pipeline> WgpuDevice::compile(const Shader& shader, const KernelCache* /*cache*/) {
  return std::make_unique<WgpuPipeline>(*this, shader);
}

std::unique_ptr<Queue> WgpuDevice::open_queue() { return make_queue(*this); }

WgpuMemory::WgpuMemory(WgpuDevice& device, size_t bytes, uint64_t usage)
    : Memory(bytes),
      device_(device),
      identity_(device.next_identity()),
      buffer_(nullptr, device.api().release_buffer) {
  const auto lock = device.lock();
  const BufferDescriptor descriptor = {.usage = usage, .bytes = bytes};
  buffer_.reset(device.api().create_buffer(device.handle(), &descriptor));
  device.check(fmt::format("find {} bytes", bytes));
}

// Bind groups that are kept for reuse would otherwise hold the memory.
WgpuMemory::~WgpuMemory() {
  const auto lock = device_.lock();
  device_.api().destroy_buffer(buffer_.get());
  buffer_.reset();
}

WgpuPipeline::WgpuPipeline(WgpuDevice& device, const Shader& shader)
    : device_(device),
      identity_(device.next_identity()),
      group_layout_(nullptr, device.api().release_group_layout),
      pipeline_(nullptr, device.api().release_pipeline) {
  const Api& api = device.api();
  auto lock = device.lock();
  if (device.traits().api != "opengl") lock.unlock();  // so that kernels compile side by side

  const std::string code = print(shader, Dialect::kWgsl);
  const WgslSource source = {.code = {code.data(), code.size()}};
  const Header of_module = {&source};
  const Owner module(api.create_module(device.handle(), &of_module), api.release_module);
  device.check("compile a kernel");

  std::vector<LayoutEntry> entries = {{.type = kUniform, .has_dynamic_offset = 1}};
  for (const Shader::Buffer& buffer : shader.buffers) {
    entries.push_back({.binding = static_cast<uint32_t>(entries.size()),
                       .type = buffer.use == Use::kWritten ? kStorage : kReadOnlyStorage});
  }
  const ListDescriptor<LayoutEntry> of_group = {.count = entries.size(), .entries = entries.data()};
  group_layout_.reset(api.create_group_layout(device.handle(), &of_group));
  Handle group = group_layout_.get();
  const ListDescriptor<Handle> of_layout = {.count = 1, .entries = &group};
  const Owner layout(api.create_layout(device.handle(), &of_layout), api.release_layout);

  const std::string entry = shader.entry();
  const PipelineDescriptor descriptor = {
      .layout = layout.get(), .module = module.get(), .entry_point = {entry.data(), entry.size()}};
  pipeline_.reset(api.create_pipeline(device.handle(), &descriptor));
  device.check("compile a kernel");
}

WgpuPipeline::~WgpuPipeline() {
  const auto lock = device_.lock();
  pipeline_.reset();
  group_layout_.reset();
}

}  // namespace wgpu

std::unique_ptr<Device> open_wgpu(std::string_view api) {
  if (api == "metal" && !os::kIsApple) {
    fail(ErrorCode::kHardware, "only Apple's systems have Metal");
  }
  return std::make_unique<wgpu::WgpuDevice>(api);
}

}  // namespace linnet::gpu
