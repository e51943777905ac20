#include <mach/mach.h>
#include <malloc/malloc.h>
#include <sys/sysctl.h>

#include <limits>

#include "base/os/memory.h"
#include "base/os/processor.h"

namespace linnet::os {
namespace {

template <typename Number>
std::optional<Number> system_number(const char* name) {
  Number number = 0;
  size_t size = sizeof number;
  if (sysctlbyname(name, &number, &size, nullptr, 0) != 0) return std::nullopt;
  return number;
}

// Fields that this release of the system lacks are 0.
std::optional<task_vm_info_data_t> task_memory() {
  task_vm_info_data_t info = {};
  mach_msg_type_number_t count = TASK_VM_INFO_COUNT;
  const kern_return_t result =
      task_info(mach_task_self(), TASK_VM_INFO, reinterpret_cast<task_info_t>(&info), &count);
  if (result != KERN_SUCCESS) return std::nullopt;
  return info;
}

}  // namespace

void release_free_heap() { malloc_zone_pressure_relief(nullptr, 0); }

int64_t memory_ceiling() {
  return system_number<int64_t>("hw.memsize").value_or(std::numeric_limits<int64_t>::max() / 2);
}

std::optional<int64_t> memory_in_use() {
  const auto info = task_memory();
  if (!info) return std::nullopt;
  return static_cast<int64_t>(info->phys_footprint);
}

// iOS ends an app that passes its own limit. macOS has none, and swaps for as long as it has disk.
std::optional<int64_t> memory_free() {
  if (kSystem == System::kMacOs) return std::nullopt;
  const auto info = task_memory();
  if (!info || info->limit_bytes_remaining == 0) return std::nullopt;
  return static_cast<int64_t>(info->limit_bytes_remaining);
}

int processor_count() { return system_number<int32_t>("hw.logicalcpu").value_or(0); }

bool has_arm_dot_product() {
#if defined(__ARM_FEATURE_DOTPROD)
  return true;  // as on every Mac with an Arm processor
#elif defined(__aarch64__)
  return system_number<int32_t>("hw.optional.arm.FEAT_DotProd").value_or(0) != 0;
#else
  return false;
#endif
}

}  // namespace linnet::os
