#include "backends/gpu/drivers/nvrtc.h"

#include <algorithm>
#include <memory>
#include <vector>

#include "base/error.h"

namespace linnet::gpu {
namespace {

SharedLibrary open_nvrtc(int driver_major_version) {
  if (driver_major_version < 13) {
    return open_optional_library({"libnvrtc.so.12", "nvrtc64_120_0.dll"},
                                 "NVRTC 12, which comes with CUDA's toolkit");
  }
  return open_optional_library(
      {"libnvrtc.so.13", "nvrtc64_130_0.dll", "libnvrtc.so.12", "nvrtc64_120_0.dll"},
      "NVRTC, with `./dev build gpu` or CUDA's toolkit");
}

}  // namespace

Nvrtc::Nvrtc(int driver_major_version, int capability)
    : functions_{open_nvrtc(driver_major_version)} {
  int major = 0;
  int minor = 0;
  int count = 0;
  check(functions_.version(&major, &minor));
  check(functions_.target_count(&count));
  std::vector<int> targets(count);  // ascending
  check(functions_.targets(targets.data()));
  const auto later = std::ranges::upper_bound(targets, capability);
  if (later == targets.begin()) {
    fail(ErrorCode::kHardware, "NVRTC {}.{} is too new for a GPU of compute capability {}.{}",
         major, minor, capability / 10, capability % 10);
  }
  target_ = later[-1];
  knows_target_ = target_ == capability;
  target_option_ = fmt::format("-arch={}_{}", knows_target_ ? "sm" : "compute", target_);
  identity_ = fmt::format("NVRTC {}.{} {}\n", major, minor, target_option_);
}

void Nvrtc::check(int status) const {
  if (status != 0) fail(ErrorCode::kHardware, "NVRTC failed: {}", functions_.error_text(status));
}

std::string Nvrtc::compile(const std::string& source) const {
  void* program = nullptr;
  check(functions_.create(&program, source.c_str(), "kernel.cu", 0, nullptr, nullptr));
  const std::unique_ptr<void*, int (*)(void**)> owner(&program, functions_.destroy);
  const auto read = [&](auto get_size, auto get) {
    size_t size = 0;
    check(get_size(program, &size));
    std::string bytes(size, '\0');
    check(get(program, bytes.data()));
    return bytes;
  };
  const char* option = target_option_.c_str();
  if (functions_.compile(program, 1, &option) != 0) {
    fail(ErrorCode::kHardware, "NVRTC cannot compile a kernel: {}",
         read(functions_.log_size, functions_.log).c_str());
  }
  return knows_target_ ? read(functions_.binary_size, functions_.binary)
                       : read(functions_.ptx_size, functions_.ptx);
}

}  // namespace linnet::gpu
