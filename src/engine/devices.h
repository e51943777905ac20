#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/accelerator.h"

namespace linnet {

struct DeviceInfo {
  std::string name;  // what --device takes
  bool available = false;
  std::string detail;  // what it is, or why it is absent
};

// Every device that --device knows, but "auto", which picks the fastest one available.
std::vector<std::string> device_names();

// The same. This opens each driver, which may take a second.
std::vector<DeviceInfo> list_devices();

// Zeros on a GPU. `is_shared` asks for memory that the CPU addresses too.
std::unique_ptr<DeviceTensor> make_device_tensor(std::string_view device, const Shape& shape,
                                                 bool is_shared);

struct CpuInfo {
  std::string isa;                     // the one in use, after the cap in LINNET_ISA
  std::vector<std::string> supported;  // by both this machine and this build, slowest first
  int threads = 1;                     // the default size of the thread pool
};

CpuInfo describe_cpu();

// The fused multiply-add rate of the instruction set in use, on `threads` threads at once, in
// GFLOP/s. Takes about a tenth of a second.
double measure_peak_gflops(int threads);

// How fast so many threads read memory, in GB/s. Takes 256 MiB and a fifth of a second.
double measure_bandwidth(int threads);

}  // namespace linnet
