// Where Buffers get their memory, and how much of it they hold.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>

#include "base/buffer.h"

namespace linnet {

// A Buffer counts as its size in whole cache lines, and one more line for its record.
struct MemoryStatistics {
  int64_t bytes_in_use = 0;
  int64_t peak_bytes = 0;
  int64_t allocations = 0;
  int64_t frees = 0;
  int64_t failures = 0;
};

// Thread-safe.
class MemoryCounter {
 public:
  MemoryStatistics statistics() const;
  void reset_peak() { peak_bytes_ = bytes_in_use_.load(); }

  void count_allocation(size_t bytes);
  void count_growth(size_t bytes);
  void count_free(size_t bytes);
  void count_failure() { ++failures_; }

 private:
  std::atomic<int64_t> bytes_in_use_ = 0;
  std::atomic<int64_t> peak_bytes_ = 0;
  std::atomic<int64_t> allocations_ = 0;
  std::atomic<int64_t> frees_ = 0;
  std::atomic<int64_t> failures_ = 0;
};

// Counts every Buffer, whatever its allocator.
MemoryCounter& process_memory();

// A source of memory for any thread. Each Buffer keeps its allocator alive, and keeps its counter
// up to date. Wherever a pointer to one is null, it stands for the system's heap.
class Allocator {
 public:
  Allocator() = default;
  virtual ~Allocator() = default;
  Allocator(const Allocator&) = delete;
  Allocator& operator=(const Allocator&) = delete;

  // `bytes` is a positive multiple of kCacheLine, and the result starts on one. Throws on failure.
  virtual void* allocate(size_t bytes) = 0;
  virtual void deallocate(void* memory, size_t bytes) noexcept = 0;

  // Whether pages cost nothing until they are touched.
  virtual bool is_lazy() const { return false; }
  // The allocator whose memory this one hands on, and whose counter therefore counts it too.
  virtual Allocator* source() const { return nullptr; }

  MemoryCounter& counter() { return counter_; }

 private:
  MemoryCounter counter_;
};

// The system's heap, within the limits of base/memory_limit.h. Free the result with std::free.
void* allocate_from_system(size_t bytes);

// Lets trim_heap() act. That locks and walks the whole process's heap, so it is for a program of
// Linnet's own to allow, and not for the library.
void allow_heap_trimming();

// Hands on another's memory, to count one user's share of it.
class CountingAllocator final : public Allocator {
 public:
  explicit CountingAllocator(std::shared_ptr<Allocator> source = nullptr)
      : source_(std::move(source)) {}

  void* allocate(size_t bytes) override;
  void deallocate(void* memory, size_t bytes) noexcept override;
  bool is_lazy() const override { return source_ == nullptr || source_->is_lazy(); }
  Allocator* source() const override { return source_.get(); }

 private:
  std::shared_ptr<Allocator> source_;
};

// While it lives, the Buffers that this thread makes come from `allocator`. Scopes nest.
class AllocatorScope {
 public:
  explicit AllocatorScope(std::shared_ptr<Allocator> allocator);
  ~AllocatorScope();
  AllocatorScope(const AllocatorScope&) = delete;
  AllocatorScope& operator=(const AllocatorScope&) = delete;

  static std::shared_ptr<Allocator> current();

 private:
  std::shared_ptr<Allocator> allocator_;
  const AllocatorScope* outer_;
};

// A Buffer of `needed` bytes, or of `wished` if that is more and untouched pages cost nothing.
// Statistics then count only its start, as far as count_as_used() has reached.
Buffer reserve_buffer(size_t needed, size_t wished);
void count_as_used(const Buffer& buffer, size_t bytes);

}  // namespace linnet
