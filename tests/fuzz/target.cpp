#include "fuzz/target.h"

#include <cstddef>
#include <cstdint>
#include <memory>
#include <stdexcept>

#include "base/allocator.h"
#include "base/muted_log.h"
#include "base/os/memory.h"

namespace linnet::fuzz {
namespace {

// A model may rightly ask for gigabytes, which would take the fuzzer's time and show nothing.
class SmallAllocator final : public Allocator {
 public:
  void* allocate(size_t bytes) override {
    constexpr uint64_t kMaxBytes = 16 << 20;
    if (bytes > kMaxBytes || counter().statistics().bytes_in_use + bytes > kMaxBytes) {
      fail(ErrorCode::kOutOfMemory, "the fuzzer allows {} bytes of tensors", kMaxBytes);
    }
    return allocate_from_system(bytes);
  }

  void deallocate(void* memory, size_t /*bytes*/) noexcept override { os::free_aligned(memory); }
};

std::map<std::string, Target, std::less<>>& registry() {
  static std::map<std::string, Target, std::less<>> all;
  return all;
}

}  // namespace

const std::map<std::string, Target, std::less<>>& targets() { return registry(); }

Registration::Registration(const char* name, Target target) { registry().emplace(name, target); }

bool accepts(Target target, std::string_view bytes) {
  const MutedLog muted;
  const AllocatorScope scope(std::make_shared<SmallAllocator>());
  return attempt([&] { target(bytes); });
}

void require(bool holds, const char* promise) {
  if (!holds) throw std::logic_error(promise);
}

}  // namespace linnet::fuzz
