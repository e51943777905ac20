// The part of webgpu.h and wgpu.h that is used, as wgpu-native 27 lays it out. Fields that are left
// as they are have no name of their own.
#pragma once

#include <array>
#include <cstdint>

#include "backends/gpu/drivers/library.h"

namespace linnet::gpu::wgpu {

using Handle = void*;

inline constexpr uint32_t kMajorVersion = 27;
inline constexpr uint32_t kSuccess = 1;
inline constexpr uint32_t kSubgroupFeature = 0x00030021;

enum Backends : uint64_t { kVulkan = 1, kOpenGl = 2, kMetal = 4 };
enum AdapterType : uint32_t { kDiscreteGpu = 1, kIntegratedGpu = 2, kCpu = 3 };
enum BindingType : uint32_t { kUniform = 2, kStorage = 3, kReadOnlyStorage = 4 };
enum Usage : uint64_t {
  kMapRead = 1,
  kCopySource = 4,
  kCopyTarget = 8,
  kAsUniform = 0x40,
  kAsStorage = 0x80
};

struct Text {
  const char* data = nullptr;
  size_t length = 0;
};

struct Link {
  const void* next = nullptr;
  uint32_t type = 0;
};

struct InstanceExtras {
  Link link = {.type = 0x00030006};
  uint64_t backends = 0;
  std::array<uint64_t, 8> defaults{};
};

struct InstanceDescriptor {
  const InstanceExtras* extras = nullptr;
  std::array<uint64_t, 3> defaults{};
};

struct AdapterInfo {
  void* next = nullptr;
  Text vendor;
  Text architecture;
  Text device;
  Text description;
  uint32_t backend = 0;
  uint32_t type = 0;
  uint32_t vendor_id = 0;
  uint32_t device_id = 0;
};

struct Limits {
  void* next = nullptr;
  std::array<uint32_t, 11> of_textures_and_groups{};
  uint32_t storage_buffers = 0;
  std::array<uint32_t, 2> of_other_bindings{};
  uint64_t uniform_binding_bytes = 0;
  uint64_t storage_binding_bytes = 0;
  std::array<uint32_t, 3> of_alignments_and_vertices{};
  uint64_t buffer_bytes = 0;
  std::array<uint32_t, 5> of_rendering{};
  uint32_t shared_bytes = 0;
  uint32_t threads = 0;
  std::array<uint32_t, 3> threads_along{};
  uint32_t groups_along = 0;
};

template <typename Function>
struct Callback {
  const void* next = nullptr;
  uint32_t mode = 3;  // it may be called from any thread
  Function* function = nullptr;
  void* user = nullptr;
  void* unused = nullptr;
};

using OnDevice = void(uint32_t status, Handle device, Text message, void* user, void* unused);
using OnTrouble = void(const Handle* device, uint32_t kind, Text message, void* user, void* unused);
using OnMapped = void(uint32_t status, Text message, void* user, void* unused);

// What every descriptor begins with.
struct Header {
  const void* next = nullptr;
  Text label;
};

struct DeviceDescriptor {
  Header header;
  size_t feature_count = 0;
  const uint32_t* features = nullptr;
  const Limits* limits = nullptr;
  Header queue;
  Callback<OnTrouble> on_loss;
  const void* on_error_next = nullptr;
  OnTrouble* on_error = nullptr;
  std::array<void*, 2> on_error_users{};
};

struct BufferDescriptor {
  Header header;
  uint64_t usage = 0;
  uint64_t bytes = 0;
  uint32_t is_mapped = 0;
};

struct WgslSource {
  Link link = {.type = 2};
  Text code;
};

struct LayoutEntry {
  const void* next = nullptr;
  uint32_t binding = 0;
  uint64_t stages = 4;  // compute
  const void* buffer_next = nullptr;
  uint32_t type = 0;
  uint32_t has_dynamic_offset = 0;
  uint64_t least_bytes = 0;
  std::array<uint64_t, 8> of_samplers_and_textures{};
};

// Of a bind group's layout, or of a pipeline's.
template <typename Entry>
struct ListDescriptor {
  Header header;
  size_t count = 0;
  const Entry* entries = nullptr;
};

struct PipelineDescriptor {
  Header header;
  Handle layout = nullptr;
  const void* stage_next = nullptr;
  Handle module = nullptr;
  Text entry_point;
  size_t constant_count = 0;
  const void* constants = nullptr;
};

struct GroupEntry {
  const void* next = nullptr;
  uint32_t binding = 0;
  Handle buffer = nullptr;
  uint64_t offset = 0;
  uint64_t bytes = 0;
  std::array<Handle, 2> sampler_and_texture{};
};

struct GroupDescriptor {
  Header header;
  Handle layout = nullptr;
  size_t count = 0;
  const GroupEntry* entries = nullptr;
};

struct Api {
  SharedLibrary library = open_optional_library(
      {"libwgpu_native.so", "libwgpu_native-release.so", "libwgpu_native.dylib",
       "libwgpu_native-release.dylib", "wgpu_native.dll", "wgpu_native-release.dll"},
      "wgpu-native 27, with `./dev build gpu` or the Python extra `gpu`");
  LINNET_DRIVER_FUNCTION(version, "wgpuGetVersion", uint32_t());
  LINNET_DRIVER_FUNCTION(create_instance, "wgpuCreateInstance", Handle(const InstanceDescriptor*));
  LINNET_DRIVER_FUNCTION(adapters, "wgpuInstanceEnumerateAdapters",
                         size_t(Handle, const void*, Handle*));
  LINNET_DRIVER_FUNCTION(adapter_info, "wgpuAdapterGetInfo", uint32_t(Handle, AdapterInfo*));
  LINNET_DRIVER_FUNCTION(free_adapter_info, "wgpuAdapterInfoFreeMembers", void(AdapterInfo));
  LINNET_DRIVER_FUNCTION(adapter_limits, "wgpuAdapterGetLimits", uint32_t(Handle, Limits*));
  LINNET_DRIVER_FUNCTION(has_feature, "wgpuAdapterHasFeature", uint32_t(Handle, uint32_t));
  LINNET_DRIVER_FUNCTION(request_device, "wgpuAdapterRequestDevice",
                         uint64_t(Handle, const DeviceDescriptor*, Callback<OnDevice>));
  LINNET_DRIVER_FUNCTION(queue_of, "wgpuDeviceGetQueue", Handle(Handle));
  LINNET_DRIVER_FUNCTION(poll, "wgpuDevicePoll", uint32_t(Handle, uint32_t, const void*));

  LINNET_DRIVER_FUNCTION(create_buffer, "wgpuDeviceCreateBuffer",
                         Handle(Handle, const BufferDescriptor*));
  LINNET_DRIVER_FUNCTION(destroy_buffer, "wgpuBufferDestroy", void(Handle));
  LINNET_DRIVER_FUNCTION(release_buffer, "wgpuBufferRelease", void(Handle));
  LINNET_DRIVER_FUNCTION(map, "wgpuBufferMapAsync",
                         uint64_t(Handle, uint64_t, size_t, size_t, Callback<OnMapped>));
  LINNET_DRIVER_FUNCTION(mapped, "wgpuBufferGetConstMappedRange",
                         const std::byte*(Handle, size_t, size_t));
  LINNET_DRIVER_FUNCTION(unmap, "wgpuBufferUnmap", void(Handle));
  LINNET_DRIVER_FUNCTION(write, "wgpuQueueWriteBuffer",
                         void(Handle, Handle, uint64_t, const void*, size_t));

  LINNET_DRIVER_FUNCTION(create_module, "wgpuDeviceCreateShaderModule",
                         Handle(Handle, const Header*));
  LINNET_DRIVER_FUNCTION(release_module, "wgpuShaderModuleRelease", void(Handle));
  LINNET_DRIVER_FUNCTION(create_group_layout, "wgpuDeviceCreateBindGroupLayout",
                         Handle(Handle, const ListDescriptor<LayoutEntry>*));
  LINNET_DRIVER_FUNCTION(release_group_layout, "wgpuBindGroupLayoutRelease", void(Handle));
  LINNET_DRIVER_FUNCTION(create_layout, "wgpuDeviceCreatePipelineLayout",
                         Handle(Handle, const ListDescriptor<Handle>*));
  LINNET_DRIVER_FUNCTION(release_layout, "wgpuPipelineLayoutRelease", void(Handle));
  LINNET_DRIVER_FUNCTION(create_pipeline, "wgpuDeviceCreateComputePipeline",
                         Handle(Handle, const PipelineDescriptor*));
  LINNET_DRIVER_FUNCTION(release_pipeline, "wgpuComputePipelineRelease", void(Handle));
  LINNET_DRIVER_FUNCTION(create_group, "wgpuDeviceCreateBindGroup",
                         Handle(Handle, const GroupDescriptor*));
  LINNET_DRIVER_FUNCTION(release_group, "wgpuBindGroupRelease", void(Handle));

  LINNET_DRIVER_FUNCTION(create_encoder, "wgpuDeviceCreateCommandEncoder",
                         Handle(Handle, const Header*));
  LINNET_DRIVER_FUNCTION(release_encoder, "wgpuCommandEncoderRelease", void(Handle));
  LINNET_DRIVER_FUNCTION(copy, "wgpuCommandEncoderCopyBufferToBuffer",
                         void(Handle, Handle, uint64_t, Handle, uint64_t, uint64_t));
  LINNET_DRIVER_FUNCTION(begin_pass, "wgpuCommandEncoderBeginComputePass",
                         Handle(Handle, const void*));
  LINNET_DRIVER_FUNCTION(set_pipeline, "wgpuComputePassEncoderSetPipeline", void(Handle, Handle));
  LINNET_DRIVER_FUNCTION(set_group, "wgpuComputePassEncoderSetBindGroup",
                         void(Handle, uint32_t, Handle, size_t, const uint32_t*));
  LINNET_DRIVER_FUNCTION(dispatch, "wgpuComputePassEncoderDispatchWorkgroups",
                         void(Handle, uint32_t, uint32_t, uint32_t));
  LINNET_DRIVER_FUNCTION(end_pass, "wgpuComputePassEncoderEnd", void(Handle));
  LINNET_DRIVER_FUNCTION(release_pass, "wgpuComputePassEncoderRelease", void(Handle));
  LINNET_DRIVER_FUNCTION(finish, "wgpuCommandEncoderFinish", Handle(Handle, const Header*));
  LINNET_DRIVER_FUNCTION(release_commands, "wgpuCommandBufferRelease", void(Handle));
  LINNET_DRIVER_FUNCTION(submit, "wgpuQueueSubmit", void(Handle, size_t, const Handle*));
};

}  // namespace linnet::gpu::wgpu
