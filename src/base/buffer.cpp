#include "base/buffer.h"

#include <algorithm>
#include <limits>
#include <new>
#include <optional>
#include <utility>

#include "base/allocator.h"
#include "base/error.h"
#include "base/memory_limit.h"
#include "base/os/mapping.h"
#include "base/os/memory.h"
#include "base/poison.h"

namespace linnet {
namespace {

constexpr size_t kHugePage = size_t{2} << 20;

// Lies in the cache line before a Buffer's data.
struct Record {
  std::shared_ptr<Allocator> allocator;
  size_t allocated = 0;
  size_t counted = 0;
};
static_assert(sizeof(Record) <= kCacheLine);

std::atomic<bool> may_trim_heap = false;
thread_local const AllocatorScope* innermost_scope = nullptr;
// Set by reserve_buffer() for the next Buffer: how much of it counts at first.
thread_local std::optional<size_t> used_of_next;

[[noreturn]] void fail_for_lack_of(size_t bytes) {
  fail(ErrorCode::kOutOfMemory, "there is not enough memory for a tensor of {} MB", bytes >> 20);
}

size_t with_record(size_t bytes) {
  if (bytes > std::numeric_limits<size_t>::max() - 2 * kCacheLine) fail_for_lack_of(bytes);
  return (bytes + 2 * kCacheLine - 1) / kCacheLine * kCacheLine;
}

Record& record_of(std::byte* data) {
  return *std::launder(reinterpret_cast<Record*>(data - kCacheLine));
}

template <typename Update>
void update_counters(Allocator* allocator, const Update& update) {
  update(process_memory());
  for (; allocator != nullptr; allocator = allocator->source()) update(allocator->counter());
}

void* allocate_from(Allocator* allocator, size_t bytes) {
  return allocator != nullptr ? allocator->allocate(bytes) : allocate_from_system(bytes);
}

void return_to(Allocator* allocator, void* memory, size_t bytes) {
  if (allocator == nullptr) return os::free_aligned(memory);
  allocator->deallocate(memory, bytes);
}

}  // namespace

MemoryStatistics MemoryCounter::statistics() const {
  const int64_t in_use = bytes_in_use_;
  return {in_use, std::max(in_use, peak_bytes_.load()), allocations_, frees_, failures_};
}

void MemoryCounter::count_allocation(size_t bytes) {
  ++allocations_;
  count_growth(bytes);
}

void MemoryCounter::count_growth(size_t bytes) {
  const int64_t in_use = bytes_in_use_ += static_cast<int64_t>(bytes);
  int64_t peak = peak_bytes_;
  while (peak < in_use && !peak_bytes_.compare_exchange_weak(peak, in_use)) {
  }
}

void MemoryCounter::count_free(size_t bytes) {
  ++frees_;
  bytes_in_use_ -= static_cast<int64_t>(bytes);
}

MemoryCounter& process_memory() {
  static constinit MemoryCounter counter;
  return counter;
}

void* allocate_from_system(size_t bytes) {
  check_memory_for(bytes);
  const bool huge = os::kHasHugePages && bytes >= 2 * kHugePage;
  void* memory = os::allocate_aligned(bytes, huge ? kHugePage : kCacheLine);
  if (memory == nullptr) fail_for_lack_of(bytes);
  if (huge) os::prefer_huge_pages({static_cast<std::byte*>(memory), bytes / kHugePage * kHugePage});
  return memory;
}

void* CountingAllocator::allocate(size_t bytes) { return allocate_from(source(), bytes); }

void CountingAllocator::deallocate(void* memory, size_t bytes) noexcept {
  return_to(source(), memory, bytes);
}

AllocatorScope::AllocatorScope(std::shared_ptr<Allocator> allocator)
    : allocator_(std::move(allocator)), outer_(std::exchange(innermost_scope, this)) {}

AllocatorScope::~AllocatorScope() { innermost_scope = outer_; }

std::shared_ptr<Allocator> AllocatorScope::current() {
  return innermost_scope != nullptr ? innermost_scope->allocator_ : nullptr;
}

Buffer::Buffer(size_t bytes) : size_(bytes) {
  const size_t used = std::exchange(used_of_next, std::nullopt).value_or(bytes);
  Record record = {AllocatorScope::current(), with_record(bytes), with_record(used)};
  Allocator* allocator = record.allocator.get();
  void* memory = nullptr;
  try {
    memory = allocate_from(allocator, record.allocated);
  } catch (...) {
    update_counters(allocator, [](MemoryCounter& counter) { counter.count_failure(); });
    throw;
  }
  update_counters(allocator,
                  [&](MemoryCounter& counter) { counter.count_allocation(record.counted); });
  data_.reset(static_cast<std::byte*>(memory) + kCacheLine);
  ASAN_POISON_MEMORY_REGION(data() + bytes, record.allocated - kCacheLine - bytes);
  new (memory) Record(std::move(record));
}

void Buffer::Free::operator()(std::byte* data) const {
  const Record record = std::move(record_of(data));
  std::destroy_at(&record_of(data));
  Allocator* allocator = record.allocator.get();
  update_counters(allocator, [&](MemoryCounter& counter) { counter.count_free(record.counted); });
  ASAN_UNPOISON_MEMORY_REGION(data, record.allocated - kCacheLine);
  return_to(allocator, data - kCacheLine, record.allocated);
}

Buffer reserve_buffer(size_t needed, size_t wished) {
  const std::shared_ptr<Allocator> allocator = AllocatorScope::current();
  if (wished <= needed || (allocator != nullptr && !allocator->is_lazy())) return Buffer(needed);
  used_of_next = needed;
  return Buffer(wished);
}

void count_as_used(const Buffer& buffer, size_t bytes) {
  Record& record = record_of(buffer.data());
  const size_t counted = with_record(bytes);
  if (counted <= record.counted) return;
  update_counters(record.allocator.get(),
                  [&](MemoryCounter& counter) { counter.count_growth(counted - record.counted); });
  record.counted = counted;
}

void allow_heap_trimming() { may_trim_heap = true; }

void trim_heap() {
  if (may_trim_heap) os::release_free_heap();
}

}  // namespace linnet
