#include <malloc.h>
#include <sched.h>
#include <sys/auxv.h>
#include <unistd.h>

#include <algorithm>
#include <fstream>
#include <limits>
#include <string>
#include <thread>

#include "base/os/linux/cgroup.h"
#include "base/os/memory.h"
#include "base/os/processor.h"

namespace linnet::os {

void release_free_heap() {
#ifdef __GLIBC__
  malloc_trim(0);
#endif
}

int64_t memory_ceiling() {
  const int64_t physical = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  return std::min(physical, cgroup_memory_limit("/").value_or(physical));
}

std::optional<int64_t> memory_in_use() {
  int64_t size = 0;
  int64_t resident = 0;
  int64_t of_files = 0;
  std::ifstream("/proc/self/statm") >> size >> resident >> of_files;
  return (resident - of_files) * sysconf(_SC_PAGESIZE);
}

std::optional<int64_t> memory_free() {
  std::optional<int64_t> total;
  std::ifstream fields("/proc/meminfo");
  std::string name;
  for (int64_t kilobytes = 0; fields >> name >> kilobytes;) {
    if (name == "MemAvailable:") total = kilobytes * 1024;
    if (name == "SwapFree:" && total) return *total + kilobytes * 1024;
    fields.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return total;
}

int processor_count() {
  int count = static_cast<int>(std::thread::hardware_concurrency());
  cpu_set_t mask;
  if (sched_getaffinity(0, sizeof(mask), &mask) == 0) count = CPU_COUNT(&mask);
  return std::min(count, cgroup_cpu_quota("/").value_or(count));
}

bool has_arm_dot_product() {
#ifdef __aarch64__
  constexpr uint64_t kDotProduct = 1 << 20;  // HWCAP_ASIMDDP, which not every C library names
  return (getauxval(AT_HWCAP) & kDotProduct) != 0;
#else
  return false;
#endif
}

}  // namespace linnet::os
