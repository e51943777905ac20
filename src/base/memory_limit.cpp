#include "base/memory_limit.h"

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdint>
#include <cstdlib>
#include <optional>
#include <string_view>

#include "base/allocator.h"
#include "base/error.h"
#include "base/os/memory.h"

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
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), megabytes);
  if (error != std::errc() || end != text.data() + text.size() || megabytes < 1) {
    fail(ErrorCode::kInvalidArgument, "LINNET_MEMORY_MB must be a number of megabytes, not '{}'",
         text);
  }
  return megabytes * kMegabyte;
}

int64_t process_limit() {
  const int64_t ceiling = os::memory_ceiling();
  return std::min(ceiling, chosen_limit().value_or(ceiling));
}

// Where the system does not tell, tensors are most of it.
int64_t bytes_in_use() {
  const std::optional<int64_t> used = os::memory_in_use();
  return used ? *used : process_memory().statistics().bytes_in_use;
}

}  // namespace

void check_memory_for(size_t bytes) {
  static std::atomic<size_t> since_last_look = 0;
  const size_t unchecked = since_last_look += std::min(bytes, kBytesBetweenLooks) + kOverhead;
  if (unchecked < kBytesBetweenLooks) return;
  since_last_look = 0;

  static const int64_t limit = process_limit();
  const int64_t used = bytes_in_use();
  const int64_t usable = std::min(limit, used + os::memory_free().value_or(limit));
  // The margin is for what is taken before the next look, and by other means.
  const int64_t room = usable - usable / 32 - static_cast<int64_t>(kBytesBetweenLooks) - used;
  if (room < 0 || bytes > static_cast<uint64_t>(room)) {
    fail(ErrorCode::kOutOfMemory,
         "there is not enough memory for {} MB more, with {} MB in use and a limit of {} MB",
         std::max<size_t>(bytes / kMegabyte, 1), used / kMegabyte, usable / kMegabyte);
  }
}

}  // namespace linnet
