// The part of OpenCL 1.2 that is used.
#pragma once

#include <cstdint>

#include "backends/gpu/drivers/library.h"

namespace linnet::gpu::opencl {

using Handle = void*;

inline constexpr uint64_t kTypeGpu = 1U << 2U;
inline constexpr uint64_t kAllTypes = 0xFFFFFFFF;
inline constexpr uint64_t kReadWrite = 1;

enum Query : uint32_t {
  kType = 0x1000,
  kComputeUnits = 0x1002,
  kMaxGroupSize = 0x1004,
  kMaxAllocation = 0x1010,
  kLocalBytes = 0x1023,
  kName = 0x102B,
  kDriverVersion = 0x102D,
  kSharesHostMemory = 0x1035,
  kBinarySizes = 0x1165,
  kBinaries = 0x1166,
  kBuildLog = 0x1183,
};

struct Api {
  SharedLibrary library{{"libOpenCL.so.1", "libOpenCL.so", "OpenCL.dll",
                         "/System/Library/Frameworks/OpenCL.framework/OpenCL"},
                        "an OpenCL loader and driver"};
  LINNET_DRIVER_FUNCTION(platforms, "clGetPlatformIDs", int(uint32_t, Handle*, uint32_t*));
  LINNET_DRIVER_FUNCTION(devices, "clGetDeviceIDs",
                         int(Handle, uint64_t, uint32_t, Handle*, uint32_t*));
  LINNET_DRIVER_FUNCTION(device_info, "clGetDeviceInfo",
                         int(Handle, uint32_t, size_t, void*, size_t*));
  LINNET_DRIVER_FUNCTION(create_context, "clCreateContext",
                         Handle(const intptr_t*, uint32_t, const Handle*, void*, void*, int*));
  LINNET_DRIVER_FUNCTION(create_buffer, "clCreateBuffer",
                         Handle(Handle, uint64_t, size_t, void*, int*));
  LINNET_DRIVER_FUNCTION(release_buffer, "clReleaseMemObject", int(Handle));
  LINNET_DRIVER_FUNCTION(from_source, "clCreateProgramWithSource",
                         Handle(Handle, uint32_t, const char**, const size_t*, int*));
  LINNET_DRIVER_FUNCTION(from_binary, "clCreateProgramWithBinary",
                         Handle(Handle, uint32_t, const Handle*, const size_t*, const char**, int*,
                                int*));
  LINNET_DRIVER_FUNCTION(build, "clBuildProgram",
                         int(Handle, uint32_t, const Handle*, const char*, void*, void*));
  LINNET_DRIVER_FUNCTION(build_info, "clGetProgramBuildInfo",
                         int(Handle, Handle, uint32_t, size_t, void*, size_t*));
  LINNET_DRIVER_FUNCTION(program_info, "clGetProgramInfo",
                         int(Handle, uint32_t, size_t, void*, size_t*));
  LINNET_DRIVER_FUNCTION(release_program, "clReleaseProgram", int(Handle));
  LINNET_DRIVER_FUNCTION(create_kernel, "clCreateKernel", Handle(Handle, const char*, int*));
  LINNET_DRIVER_FUNCTION(release_kernel, "clReleaseKernel", int(Handle));
  LINNET_DRIVER_FUNCTION(set_argument, "clSetKernelArg",
                         int(Handle, uint32_t, size_t, const void*));
  LINNET_DRIVER_FUNCTION(create_queue, "clCreateCommandQueue",
                         Handle(Handle, Handle, uint64_t, int*));
  LINNET_DRIVER_FUNCTION(release_queue, "clReleaseCommandQueue", int(Handle));
  LINNET_DRIVER_FUNCTION(write, "clEnqueueWriteBuffer",
                         int(Handle, Handle, uint32_t, size_t, size_t, const void*, uint32_t,
                             const Handle*, Handle*));
  LINNET_DRIVER_FUNCTION(read, "clEnqueueReadBuffer",
                         int(Handle, Handle, uint32_t, size_t, size_t, void*, uint32_t,
                             const Handle*, Handle*));
  LINNET_DRIVER_FUNCTION(copy, "clEnqueueCopyBuffer",
                         int(Handle, Handle, Handle, size_t, size_t, size_t, uint32_t,
                             const Handle*, Handle*));
  LINNET_DRIVER_FUNCTION(launch, "clEnqueueNDRangeKernel",
                         int(Handle, Handle, uint32_t, const size_t*, const size_t*, const size_t*,
                             uint32_t, const Handle*, Handle*));
  LINNET_DRIVER_FUNCTION(finish, "clFinish", int(Handle));
};

}  // namespace linnet::gpu::opencl
