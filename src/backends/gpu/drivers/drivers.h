// Opens GPUs. Every driver is loaded at run time, so nothing here is linked.
#pragma once

#include <array>
#include <memory>
#include <string_view>

#include "backends/gpu/device.h"

namespace linnet::gpu {

// The fastest first, where one GPU has several.
#ifdef __wasm__
inline constexpr std::array<std::string_view, 1> kApis = {"webgpu"};
#else
inline constexpr std::array<std::string_view, 5> kApis = {"cuda", "metal", "vulkan", "opencl",
                                                          "opengl"};
#endif

// The best device of one of kApis. It is opened once, and stays so until the process ends. Throws
// why there is none.
std::shared_ptr<Device> open_device(std::string_view api);

// Those behind open_device().
std::unique_ptr<Device> open_cuda();
std::unique_ptr<Device> open_opencl();
std::unique_ptr<Device> open_webgpu();
std::unique_ptr<Device> open_wgpu(std::string_view api);

}  // namespace linnet::gpu
