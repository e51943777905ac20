#include <algorithm>
#include <mutex>
#include <new>
#include <tuple>

#include "api/arguments.h"
#include "api/guard.h"
#include "api/handles.h"
#include "api/tensors.h"
#include "base/os/memory.h"

namespace linnet::api {
namespace {

class CallbackAllocator final : public Allocator {
 public:
  explicit CallbackAllocator(const linnet_allocator_callbacks& callbacks)
      : allocate_(required(callbacks.allocate, "callbacks->allocate")),
        deallocate_(required(callbacks.deallocate, "callbacks->deallocate")),
        user_(callbacks.user) {}

  void* allocate(size_t bytes) override {
    void* memory = allocate_(bytes, kCacheLine, user_.get());
    if (memory == nullptr) {
      fail(ErrorCode::kOutOfMemory, "the allocator's callback has no memory for {} bytes", bytes);
    }
    if (reinterpret_cast<uintptr_t>(memory) % kCacheLine != 0) {
      deallocate(memory, bytes);
      fail(ErrorCode::kInvalidArgument,
           "the allocator's callback gave memory that is not aligned to {} bytes", kCacheLine);
    }
    return memory;
  }

  void deallocate(void* memory, size_t bytes) noexcept override {
    deallocate_(memory, bytes, user_.get());
  }

  UserData& user() { return user_; }

 private:
  decltype(linnet_allocator_callbacks::allocate) allocate_;
  decltype(linnet_allocator_callbacks::deallocate) deallocate_;
  UserData user_;
};

// Takes the smallest free block that fits. The blocks hold their own list, in order of address, so
// the pool never calls the heap.
class FixedPool final : public Allocator {
 public:
  static constexpr size_t kLeastBytes = 4 * kCacheLine;

  FixedPool(void* memory, size_t bytes, void* user) : user_(user) {
    std::align(kCacheLine, kCacheLine, memory, bytes);
    capacity_ = bytes / kCacheLine * kCacheLine;
    first_ = new (memory) FreeBlock{capacity_};
  }

  void* allocate(size_t bytes) override {
    const std::scoped_lock lock(mutex_);
    FreeBlock** best = nullptr;
    for (FreeBlock** link = &first_; *link != nullptr; link = &(*link)->next) {
      const size_t size = (*link)->bytes;
      if (size >= bytes && (best == nullptr || size < (*best)->bytes)) best = link;
      if (size == bytes) break;
    }
    if (best == nullptr) {
      fail(ErrorCode::kOutOfMemory,
           "the pool of {} bytes has no room for {} more: its largest free block has {}", capacity_,
           bytes, largest_block());
    }
    FreeBlock* block = *best;
    *best = block->bytes == bytes ? block->next
                                  : new (block->begin() + bytes)
                                        FreeBlock{block->bytes - bytes, block->next};
    return block;
  }

  void deallocate(void* memory, size_t bytes) noexcept override {
    const std::scoped_lock lock(mutex_);
    FreeBlock* before = nullptr;
    FreeBlock** link = &first_;
    for (; *link != nullptr && (*link)->begin() < memory; link = &(*link)->next) before = *link;
    *link = new (memory) FreeBlock{bytes, *link};
    (*link)->join_next();
    if (before != nullptr) before->join_next();
  }

  size_t capacity() const { return capacity_; }
  size_t largest_free_block() {
    const std::scoped_lock lock(mutex_);
    return largest_block();
  }
  UserData& user() { return user_; }

 private:
  struct FreeBlock {
    size_t bytes = 0;
    FreeBlock* next = nullptr;

    std::byte* begin() { return reinterpret_cast<std::byte*>(this); }
    void join_next() {
      if (next == nullptr || begin() + bytes != next->begin()) return;
      bytes += next->bytes;
      next = next->next;
    }
  };

  size_t largest_block() const {
    size_t largest = 0;
    for (const FreeBlock* block = first_; block != nullptr; block = block->next) {
      largest = std::max(largest, block->bytes);
    }
    return largest;
  }

  UserData user_;
  size_t capacity_ = 0;
  std::mutex mutex_;
  FreeBlock* first_ = nullptr;
};

struct AllocatorObject {
  using Handle = linnet_allocator;
  static constexpr std::string_view kKind = "allocator";

  std::shared_ptr<Allocator> allocator;
};

linnet_allocator* publish_allocator(std::shared_ptr<Allocator> allocator) {
  return publish(std::make_shared<AllocatorObject>(AllocatorObject{std::move(allocator)}));
}

void check_pool_size(size_t bytes) {
  if (bytes < FixedPool::kLeastBytes) {
    fail(ErrorCode::kInvalidArgument, "a pool needs at least {} bytes, not {}",
         FixedPool::kLeastBytes, bytes);
  }
}

linnet_allocator* publish_pool(void* memory, size_t bytes, void* user,
                               linnet_release_callback release) {
  const auto pool = std::make_shared<FixedPool>(memory, bytes, user);
  linnet_allocator* handle = publish_allocator(pool);
  pool->user().adopt(release);
  return handle;
}

linnet_memory_statistics statistics_of(const MemoryCounter& counter) {
  const MemoryStatistics counted = counter.statistics();
  linnet_memory_statistics statistics = LINNET_MEMORY_STATISTICS_INIT;
  statistics.bytes_in_use = counted.bytes_in_use;
  statistics.peak_bytes = counted.peak_bytes;
  statistics.allocations = counted.allocations;
  statistics.frees = counted.frees;
  statistics.failures = counted.failures;
  return statistics;
}

}  // namespace

std::shared_ptr<Allocator> allocator_of(const linnet_allocator* allocator) {
  return allocator != nullptr ? lookup<AllocatorObject>(allocator)->allocator : nullptr;
}

}  // namespace linnet::api

using namespace linnet::api;  // NOLINT(google-build-using-namespace)

linnet_status linnet_allocator_create(const linnet_allocator_callbacks* callbacks,
                                      linnet_allocator** allocator) {
  return guarded(__func__, [&] {
    linnet_allocator*& result = result_argument(allocator, "allocator");
    const linnet_allocator_callbacks given = read_options(
        required(callbacks, "callbacks"), LINNET_ALLOCATOR_CALLBACKS_INIT, "callbacks");
    const auto made = std::make_shared<CallbackAllocator>(given);
    result = publish_allocator(made);
    made->user().adopt(given.release);
  });
}

linnet_status linnet_allocator_create_pool(size_t bytes, linnet_allocator** allocator) {
  return guarded(__func__, [&] {
    linnet_allocator*& result = result_argument(allocator, "allocator");
    check_pool_size(bytes);
    const linnet_release_callback release = linnet::os::free_aligned;
    std::unique_ptr<void, linnet_release_callback> memory(linnet::allocate_from_system(bytes),
                                                          release);
    result = publish_pool(memory.get(), bytes, memory.get(), release);
    std::ignore = memory.release();
  });
}

linnet_status linnet_allocator_create_pool_over(void* memory, size_t bytes, void* user,
                                                linnet_release_callback release,
                                                linnet_allocator** allocator) {
  return guarded(__func__, [&] {
    linnet_allocator*& result = result_argument(allocator, "allocator");
    check_pool_size(bytes);
    check_array(memory, bytes, 1, "memory");
    result = publish_pool(memory, bytes, user, release);
  });
}

linnet_status linnet_allocator_create_counting(linnet_allocator* source,
                                               linnet_allocator** allocator) {
  return guarded(__func__, [&] {
    linnet_allocator*& result = result_argument(allocator, "allocator");
    result = publish_allocator(std::make_shared<linnet::CountingAllocator>(allocator_of(source)));
  });
}

linnet_status linnet_allocator_destroy(linnet_allocator* allocator) {
  return guarded(__func__, [&] { retire<AllocatorObject>(allocator); });
}

linnet_status linnet_allocator_get_statistics(const linnet_allocator* allocator,
                                              linnet_memory_statistics* statistics) {
  return guarded(__func__, [&] {
    const StructResult result(statistics, "statistics");
    const auto found = lookup<AllocatorObject>(allocator)->allocator;
    linnet_memory_statistics figures = statistics_of(found->counter());
    if (auto* pool = dynamic_cast<FixedPool*>(found.get())) {
      figures.capacity = pool->capacity();
      figures.largest_free_block = pool->largest_free_block();
    }
    result.set(figures);
  });
}

linnet_status linnet_allocator_reset_peak(linnet_allocator* allocator) {
  return guarded(__func__,
                 [&] { lookup<AllocatorObject>(allocator)->allocator->counter().reset_peak(); });
}

linnet_status linnet_memory_get_statistics(linnet_memory_statistics* statistics) {
  return guarded(__func__, [&] {
    StructResult(statistics, "statistics").set(statistics_of(linnet::process_memory()));
  });
}

linnet_status linnet_memory_reset_peak(void) {
  linnet::process_memory().reset_peak();
  return LINNET_OK;
}
