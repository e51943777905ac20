// Keeps a program's weights in memory only while they are about to be used.
#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <mutex>
#include <span>
#include <thread>
#include <vector>

#include "base/range.h"

namespace linnet {

// The weights are blocks of a mapped file, each on pages of its own, so dropping one is always
// safe: reading it brings it back. Steps say what they read, the least recently used blocks make
// room for that, and a thread fetches the next step's meanwhile. What cannot fit is dropped again
// and again while it is read. Thread-safe.
class Residency {
 public:
  using Block = std::span<const std::byte>;

  Residency(const std::vector<Block>& blocks, size_t cap);
  ~Residency();
  Residency(const Residency&) = delete;
  Residency& operator=(const Residency&) = delete;

  // Before any run: the blocks of one more step, by number. The result stands for them in a Use.
  Range add_step(std::span<const size_t> blocks);

  // Holds a step's blocks while it lives. With a null `residency` it does nothing.
  class Use {
   public:
    Use(Residency* residency, Range step)
        : residency_(step.empty() ? nullptr : residency), step_(step) {
      if (residency_ != nullptr) residency_->enter(step_);
    }
    ~Use() {
      if (residency_ != nullptr) residency_->leave(step_);
    }
    Use(const Use&) = delete;
    Use& operator=(const Use&) = delete;

   private:
    Residency* residency_;
    Range step_;
  };

 private:
  struct Pages {
    std::byte* start = nullptr;
    size_t size = 0;
    bool is_resident = false;  // if not, and it has users, it is being swept
    int users = 0;
    uint64_t last_use = 0;
  };

  void enter(Range step);
  void leave(Range step);
  bool admit(Pages& pages);
  void evict(Pages& pages);
  void serve();
  void fetch_next(std::unique_lock<std::mutex>& lock);
  void sweep(std::unique_lock<std::mutex>& lock);

  const size_t cap_;
  std::vector<Pages> pages_;   // of each block
  std::vector<size_t> uses_;   // the blocks of each step in turn
  std::vector<int64_t> ends_;  // for each of `uses_`, where its step's blocks end

  std::mutex mutex_;
  std::condition_variable wake_;
  size_t resident_bytes_ = 0;
  uint64_t clock_ = 0;
  int overflowing_ = 0;  // blocks in use that are not resident
  Range to_fetch_;
  bool stopping_ = false;
  std::thread thread_;
};

}  // namespace linnet
