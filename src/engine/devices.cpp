#include "engine/devices.h"

#include <algorithm>

#include "backends/cpu/cpu_backend.h"
#include "backends/reference/reference_backend.h"
#include "base/cpu_count.h"
#include "base/error.h"
#include "base/log.h"
#include "engine/backends.h"

namespace linnet {

std::vector<DeviceInfo> list_devices() {
  const CpuInfo cpu = describe_cpu();
  std::vector<DeviceInfo> devices = {
      {"cpu", true, fmt::format("tuned kernels for {}, on {} threads", cpu.isa, cpu.threads)},
      {"reference", true, "the unoptimised graph on plain loops"},
  };
  for (const char* name : {"vulkan", "opengl", "metal", "cuda", "opencl", "npu", "nnapi"}) {
    devices.push_back({name, false, "this version of Linnet has no backend for it"});
  }
  return devices;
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

std::unique_ptr<Backend> open_backend(std::string_view device, bool allow_fallback) {
  if (device == "reference") return make_reference_backend();
  if (device != "cpu" && device != "auto") {
    const std::vector<DeviceInfo> devices = list_devices();
    const auto known = std::ranges::find(devices, device, &DeviceInfo::name);
    if (known == devices.end()) {
      fail(ErrorCode::kInvalidArgument, "there is no device '{}': `linnet devices` lists them",
           device);
    }
    const std::string problem =
        fmt::format("the device {} is not available ({})", device, known->detail);
    if (!allow_fallback) throw Error(ErrorCode::kHardware, problem);
    warn(problem + ", so the CPU is used");
  }
  return make_cpu_backend(kernels::default_isa());
}

}  // namespace linnet
