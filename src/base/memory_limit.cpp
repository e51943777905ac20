#include "base/memory_limit.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <limits>
#include <string>

#include "base/cgroup.h"
#include "base/error.h"

namespace linnet {
namespace {

constexpr int64_t kMegabyte = 1 << 20;
constexpr size_t kBytesBetweenLooks = 16 * kMegabyte;
// What the heap and a Tensor add to each piece of memory. It dominates in a sequence of scalars.
constexpr size_t kOverhead = 256;

std::optional<int64_t> chosen_limit() {
  const char* variable = std::getenv("LINNET_MEMORY_MB");
  const std::string_view text = variable != nullptr ? variable : "";
  if (text.empty()) return std::nullopt;
  int32_t megabytes = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), megabytes);
  if (error != std::errc() || end != text.end() || megabytes < 1) {
    fail(ErrorCode::kInvalidArgument, "LINNET_MEMORY_MB must be a number of megabytes, not '{}'",
         text);
  }
  return megabytes * kMegabyte;
}

int64_t process_limit() {
  const int64_t physical = int64_t{sysconf(_SC_PHYS_PAGES)} * sysconf(_SC_PAGESIZE);
  return std::min(
      {physical, cgroup_memory_limit("/").value_or(physical), chosen_limit().value_or(physical)});
}

// Pages of mapped files do not count, since the system can drop them.
int64_t bytes_in_use() {
  int64_t size = 0;
  int64_t resident = 0;
  int64_t of_files = 0;
  std::ifstream("/proc/self/statm") >> size >> resident >> of_files;
  return (resident - of_files) * sysconf(_SC_PAGESIZE);
}

std::optional<int64_t> bytes_free() {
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

}  // namespace

void check_memory_for(size_t bytes) {
  static std::atomic<size_t> since_last_look = 0;
  const size_t unchecked = since_last_look += std::min(bytes, kBytesBetweenLooks) + kOverhead;
  if (unchecked < kBytesBetweenLooks) return;
  since_last_look = 0;

  static const int64_t limit = process_limit();
  const int64_t used = bytes_in_use();
  const int64_t usable = std::min(limit, used + bytes_free().value_or(limit));
  // The margin is for what is taken before the next look, and by other means.
  const int64_t room = usable - usable / 32 - static_cast<int64_t>(kBytesBetweenLooks) - used;
  if (room < 0 || bytes > static_cast<size_t>(room)) {
    fail(ErrorCode::kOutOfMemory,
         "there is not enough memory for {} MB more, with {} MB in use and a limit of {} MB",
         std::max<size_t>(bytes / kMegabyte, 1), used / kMegabyte, usable / kMegabyte);
  }
}

std::optional<int64_t> cgroup_memory_limit(const std::filesystem::path& root) {
  std::optional<int64_t> tightest;
  for (const std::filesystem::path& folder : cgroup_folders(root, "memory")) {
    int64_t limit = 0;  // no limit is "max" in version 2, and a huge number in version 1
    if (!(std::ifstream(folder / "memory.max") >> limit)) {
      std::ifstream(folder / "memory.limit_in_bytes") >> limit;
    }
    if (limit > 0) tightest = std::min(limit, tightest.value_or(limit));
  }
  return tightest;
}

}  // namespace linnet
