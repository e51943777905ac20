#include "engine/devices.h"

#include <algorithm>
#include <charconv>
#include <filesystem>

#include "backends/cpu/cpu_backend.h"
#include "backends/gpu/device_tensor.h"
#include "backends/gpu/drivers/drivers.h"
#include "backends/gpu/gpu_backend.h"
#include "backends/nnapi/nnapi_backend.h"
#include "backends/nnapi/system.h"
#include "backends/npu/device.h"
#include "backends/npu/npu_backend.h"
#include "backends/reference/reference_backend.h"
#include "backends/webnn/script_host.h"
#include "backends/webnn/webnn_backend.h"
#include "base/cpu_count.h"
#include "base/environment.h"
#include "base/error.h"
#include "base/log.h"
#include "base/os/system.h"
#include "engine/backends.h"
#include "engine/cache/kernel_files.h"

namespace linnet {
namespace {

// A web page has two devices of its own, and is spared the code of the others.
constexpr bool kIsWeb = os::kSystem == os::System::kWeb;

// Throws, with ErrorCode::kHardware, why it is absent.
std::shared_ptr<gpu::Device> open_gpu(std::string_view name) {
  if (std::ranges::count(gpu::kApis, name) == 0) {
    fail(ErrorCode::kInvalidArgument, "there is no device '{}': `linnet devices` lists them", name);
  }
  return gpu::open_device(name);
}

// Throws why it is absent.
std::string describe_device(std::string_view name) {
  if (name == "npu") return npu::Device::open()->describe();
  if (name == "nnapi") return nnapi::System::open()->describe();
  return open_gpu(name)->traits().describe();
}

// Null if there is none but software.
std::shared_ptr<gpu::Device> best_gpu() {
  std::shared_ptr<gpu::Device> best;
  std::error_code absent;
  for (const std::string_view api : gpu::kApis) {
    // Mesa's OpenGL makes its LLVM's symbols global, which crashes libraries that bring their own,
    // such as PyTorch's Triton. So it is opened only where it may be the one way to a real GPU.
    if (api == "opengl" && (best || !std::filesystem::exists("/dev/dri", absent))) continue;
    try {
      const std::shared_ptr<gpu::Device> device = gpu::open_device(api);
      if (device->traits().kind == gpu::Kind::kDiscrete) return device;
      if (!best && device->traits().kind == gpu::Kind::kIntegrated) best = device;
    } catch (const Error& error) {
      log_message(LogLevel::kDebug, fmt::format("{} is absent: {}", api, error.what()));
    }
  }
  return best;
}

// What `open` gives, or null if the device is absent and the CPU may stand in for it.
template <typename Open>
auto open_or_fall_back(const ModelOptions& options, const Open& open) -> decltype(open()) {
  try {
    return open();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::kHardware) throw;
    const std::string problem =
        fmt::format("the device {} is not available ({})", options.device, error.what());
    if (!options.allow_fallback) throw Error(ErrorCode::kHardware, problem);
    warn(problem + ", so the CPU is used");
    return nullptr;
  }
}

// Null for the CPU.
std::shared_ptr<gpu::Device> gpu_for(const ModelOptions& options) {
  if (options.device == "cpu") return nullptr;
  if (options.device == "auto") return options.max_weight_bytes == 0 ? best_gpu() : nullptr;
  return open_or_fall_back(options, [&] { return open_gpu(options.device); });
}

void refuse_streamed_weights(const ModelOptions& options) {
  if (options.max_weight_bytes == 0) return;
  fail(ErrorCode::kInvalidArgument,
       "weights cannot be streamed to {}; drop the cap on them, or use the CPU", options.device);
}

size_t gpu_memory_cap() {
  const std::string text = environment("LINNET_GPU_MEMORY_MB");
  if (text.empty()) return SIZE_MAX;
  uint32_t megabytes = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), megabytes);
  if (error != std::errc() || end != text.data() + text.size()) {
    fail(ErrorCode::kInvalidArgument, "LINNET_GPU_MEMORY_MB is '{}'; set it to a whole number",
         text);
  }
  return size_t{megabytes} << 20U;
}

gpu::Demand gpu_demand(const ModelOptions& options) {
  const std::string named = environment("LINNET_GPU_PLACEMENT");
  if (named == "all") return gpu::Demand::kAll;
  if (!named.empty()) {
    fail(ErrorCode::kInvalidArgument, "LINNET_GPU_PLACEMENT is '{}'; set it to 'all', or unset it",
         named);
  }
  const bool is_forced = !options.allow_fallback && options.device != "auto";
  return is_forced ? gpu::Demand::kProducts : gpu::Demand::kWhatPays;
}

}  // namespace

std::vector<std::string> device_names() {
  if constexpr (kIsWeb) return {"cpu", "reference", "webgpu", "webnn"};
  return {"cpu", "reference", "vulkan", "opengl", "metal", "cuda", "opencl", "npu", "nnapi"};
}

std::vector<DeviceInfo> list_devices() {
  const CpuInfo cpu = describe_cpu();
  std::vector<DeviceInfo> devices = {
      {"cpu", true, fmt::format("tuned kernels for {}, on {} threads", cpu.isa, cpu.threads)},
      {"reference", true, "the unoptimised graph on plain loops"},
  };
  for (const std::string& name : device_names()) {
    if (std::ranges::count(devices, name, &DeviceInfo::name) > 0) continue;
    try {
      devices.push_back({name, true, describe_device(name)});
    } catch (const Error& error) {
      devices.push_back({name, false, error.what()});
    }
  }
  return devices;
}

std::unique_ptr<DeviceTensor> make_device_tensor(std::string_view device, const Shape& shape,
                                                 bool is_shared) {
  if (std::ranges::count(gpu::kApis, device) == 0) {
    fail(ErrorCode::kInvalidArgument, "'{}' is no GPU, and has no memory of its own", device);
  }
  return gpu::make_tensor(gpu::open_device(device), shape, is_shared);
}

CpuInfo describe_cpu() {
  CpuInfo info = {std::string(kernels::name_of(kernels::default_isa())), {}, usable_cpu_count()};
  for (const kernels::Isa isa : kernels::supported_isas()) {
    info.supported.emplace_back(kernels::name_of(isa));
  }
  return info;
}

double measure_peak_gflops(int threads) {
  ThreadPool pool(threads);
  return measure_peak_gflops(kernels::default_isa(), pool);
}

double measure_bandwidth(int threads) {
  ThreadPool pool(threads);
  return measure_bandwidth(kernels::default_isa(), pool);
}

std::unique_ptr<Backend> open_backend(const ModelOptions& options) {
  const bool is_on_host =
      options.device == "cpu" || options.device == "reference" || options.device == "npu";
  if (is_on_host && options.precision != DType::kF32) {
    fail(ErrorCode::kNotImplemented,
         "the CPU does not compute in {}; use --precision f32, or a GPU",
         options.precision == DType::kF16 ? "f16" : "bf16");
  }
  if (options.device == "reference") return make_reference_backend();
  std::unique_ptr<Backend> cpu = make_cpu_backend(kernels::default_isa());
  if constexpr (kIsWeb) {
    if (options.device == "webnn")
      return make_webnn_backend(webnn::open_script_host(), std::move(cpu));
  }
  if (!kIsWeb && options.device == "npu") {
    const std::shared_ptr<npu::Device> npu = open_or_fall_back(options, npu::Device::open);
    if (!npu) return cpu;
    refuse_streamed_weights(options);
    return make_npu_backend(std::move(cpu), options.allow_fallback);
  }
  if (!kIsWeb && options.device == "nnapi") {
    const auto system = open_or_fall_back(options, nnapi::System::open);
    if (!system) return cpu;
    refuse_streamed_weights(options);
    return make_nnapi_backend(system, std::move(cpu), {options.precision, !options.allow_fallback});
  }
  std::shared_ptr<gpu::Device> device = gpu_for(options);
  if (!device) return cpu;
  refuse_streamed_weights(options);
  return make_gpu_backend(
      std::move(device), std::move(cpu),
      {.precision = options.precision,
       .demand = gpu_demand(options),
       .max_bytes = gpu_memory_cap(),
       .cache = !kIsWeb && options.uses_cache ? cache::open_kernel_files() : nullptr});
}

}  // namespace linnet
