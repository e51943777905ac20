// The part of CUDA's driver API that is used, as of version 12.3.
#pragma once

#include <array>
#include <cstdint>

#include "backends/gpu/drivers/library.h"

namespace linnet::gpu::cuda {

using Handle = void*;
using Address = uint64_t;

inline constexpr int kLeastVersion = 12030;
inline constexpr int kMultiprocessorCount = 16;
inline constexpr int kIsIntegrated = 18;
inline constexpr int kCapabilityMajor = 75;
inline constexpr int kCapabilityMinor = 76;
inline constexpr unsigned kNonBlockingStream = 1;
inline constexpr unsigned kMappedOnDevice = 2;

struct Geometry {
  std::array<unsigned, 3> grid{};
  std::array<unsigned, 3> block{};
  unsigned shared_bytes = 0;
};

// CUlaunchAttribute, for a launch that may begin before the kernel ahead of it has ended.
struct EarlyStart {
  int id = 6;
  alignas(8) std::array<int, 16> value = {1};
};

struct LaunchConfig {
  Geometry geometry;
  Handle stream = nullptr;
  const EarlyStart* attributes = nullptr;
  unsigned attribute_count = 0;
};

struct KernelNode {
  Handle function = nullptr;
  Geometry geometry;
  void** arguments = nullptr;
  void** extra = nullptr;
  Handle kernel = nullptr;
  Handle context = nullptr;
};

// CUgraphEdgeData, for the same as EarlyStart.
struct EarlyEdge {
  uint8_t from_port = 1;
  uint8_t to_port = 0;
  uint8_t type = 1;
  std::array<uint8_t, 5> reserved{};
};

struct Api {
  SharedLibrary library{{"libcuda.so.1", "nvcuda.dll"}, "NVIDIA's driver"};
  LINNET_DRIVER_FUNCTION(initialize, "cuInit", int(unsigned));
  LINNET_DRIVER_FUNCTION(version, "cuDriverGetVersion", int(int*));
  LINNET_DRIVER_FUNCTION(error_text, "cuGetErrorString", int(int, const char**));
  LINNET_DRIVER_FUNCTION(get_device, "cuDeviceGet", int(int*, int));
  LINNET_DRIVER_FUNCTION(device_name, "cuDeviceGetName", int(char*, int, int));
  LINNET_DRIVER_FUNCTION(attribute, "cuDeviceGetAttribute", int(int*, int, int));
  LINNET_DRIVER_FUNCTION(retain_context, "cuDevicePrimaryCtxRetain", int(Handle*, int));
  LINNET_DRIVER_FUNCTION(push_context, "cuCtxPushCurrent_v2", int(Handle));
  LINNET_DRIVER_FUNCTION(pop_context, "cuCtxPopCurrent_v2", int(Handle*));
  LINNET_DRIVER_FUNCTION(allocate, "cuMemAlloc_v2", int(Address*, size_t));
  LINNET_DRIVER_FUNCTION(free, "cuMemFree_v2", int(Address));
  LINNET_DRIVER_FUNCTION(allocate_host, "cuMemHostAlloc", int(void**, size_t, unsigned));
  LINNET_DRIVER_FUNCTION(free_host, "cuMemFreeHost", int(void*));
  LINNET_DRIVER_FUNCTION(address_on_device, "cuMemHostGetDevicePointer_v2",
                         int(Address*, void*, unsigned));
  LINNET_DRIVER_FUNCTION(load_module, "cuModuleLoadData", int(Handle*, const void*));
  LINNET_DRIVER_FUNCTION(unload_module, "cuModuleUnload", int(Handle));
  LINNET_DRIVER_FUNCTION(get_function, "cuModuleGetFunction", int(Handle*, Handle, const char*));
  LINNET_DRIVER_FUNCTION(create_stream, "cuStreamCreate", int(Handle*, unsigned));
  LINNET_DRIVER_FUNCTION(destroy_stream, "cuStreamDestroy_v2", int(Handle));
  LINNET_DRIVER_FUNCTION(wait_for_stream, "cuStreamSynchronize", int(Handle));
  LINNET_DRIVER_FUNCTION(launch, "cuLaunchKernelEx",
                         int(const LaunchConfig*, Handle, void**, void**));
  LINNET_DRIVER_FUNCTION(create_graph, "cuGraphCreate", int(Handle*, unsigned));
  LINNET_DRIVER_FUNCTION(destroy_graph, "cuGraphDestroy", int(Handle));
  LINNET_DRIVER_FUNCTION(add_node, "cuGraphAddKernelNode_v2",
                         int(Handle*, Handle, const Handle*, size_t, const KernelNode*));
  LINNET_DRIVER_FUNCTION(add_edges, "cuGraphAddDependencies_v2",
                         int(Handle, const Handle*, const Handle*, const EarlyEdge*, size_t));
  LINNET_DRIVER_FUNCTION(instantiate, "cuGraphInstantiateWithFlags",
                         int(Handle*, Handle, uint64_t));
  LINNET_DRIVER_FUNCTION(destroy_instance, "cuGraphExecDestroy", int(Handle));
  LINNET_DRIVER_FUNCTION(update_node, "cuGraphExecKernelNodeSetParams_v2",
                         int(Handle, Handle, const KernelNode*));
  LINNET_DRIVER_FUNCTION(launch_graph, "cuGraphLaunch", int(Handle, Handle));
};

}  // namespace linnet::gpu::cuda
