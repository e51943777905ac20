#include "base/os/windows/win32.h"
// After windows.h, which it needs.
#include <malloc.h>
#include <psapi.h>

#include <bit>
#include <limits>

#include "base/os/clock.h"
#include "base/os/memory.h"
#include "base/os/processor.h"

namespace linnet::os {
namespace {

std::optional<MEMORYSTATUSEX> machine_memory() {
  MEMORYSTATUSEX status = {.dwLength = sizeof status};
  if (!GlobalMemoryStatusEx(&status)) return std::nullopt;
  return status;
}

}  // namespace

void* allocate_aligned(size_t bytes, size_t alignment) {
  if (bytes > std::numeric_limits<size_t>::max() / 2) return nullptr;
  return _aligned_malloc(bytes, alignment);
}

void free_aligned(void* memory) { _aligned_free(memory); }

void release_free_heap() { _heapmin(); }

int64_t memory_ceiling() {
  const auto status = machine_memory();
  return status ? static_cast<int64_t>(status->ullTotalPhys)
                : std::numeric_limits<int64_t>::max() / 2;
}

std::optional<int64_t> memory_in_use() {
  PROCESS_MEMORY_COUNTERS counters = {};
  if (!K32GetProcessMemoryInfo(GetCurrentProcess(), &counters, sizeof counters)) {
    return std::nullopt;
  }
  return static_cast<int64_t>(counters.PagefileUsage);  // private memory, paged out or not
}

std::optional<int64_t> memory_free() {
  const auto status = machine_memory();
  if (!status) return std::nullopt;
  return static_cast<int64_t>(status->ullAvailPageFile);  // what it can still commit
}

int processor_count() {
  DWORD_PTR ours = 0;
  DWORD_PTR all = 0;
  // The masks cover one group of at most 64 processors.
  if (GetProcessAffinityMask(GetCurrentProcess(), &ours, &all) && ours != 0 && ours != all) {
    return std::popcount(ours);
  }
  return static_cast<int>(GetActiveProcessorCount(ALL_PROCESSOR_GROUPS));
}

bool has_arm_dot_product() {
#if defined(__aarch64__) || defined(_M_ARM64)
  constexpr DWORD kDotProduct = 43;  // PF_ARM_V82_DP_INSTRUCTIONS_AVAILABLE, in recent headers
  return IsProcessorFeaturePresent(kDotProduct);
#else
  return false;
#endif
}

int64_t coarse_milliseconds() { return static_cast<int64_t>(GetTickCount64()); }

std::tm local_time(std::time_t seconds) {
  std::tm parts = {};
  localtime_s(&parts, &seconds);
  return parts;
}

}  // namespace linnet::os
