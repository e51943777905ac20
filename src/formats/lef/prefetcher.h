#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <optional>
#include <thread>

#include "formats/lef/bytes.h"

namespace linnet::lef {

// Fetches numbered items on a thread of its own, ahead of whoever takes them in about their order.
// It holds at most `budget` bytes, and starts when the first is taken. Thread-safe.
class Prefetcher {
 public:
  using Fetch = std::function<Bytes(size_t item)>;

  Prefetcher(Fetch fetch, uint64_t budget) : fetch_(std::move(fetch)), budget_(budget) {}
  ~Prefetcher();
  Prefetcher(const Prefetcher&) = delete;
  Prefetcher& operator=(const Prefetcher&) = delete;

  // Says that an item of this size is about to be needed, or no longer is.
  void expect(size_t item, uint64_t size);
  void forget(size_t item);

  // Fetches it now, unless it is ready. A failure in the background shows here, by a second try.
  Bytes take(size_t item);

 private:
  using Expected = std::map<size_t, uint64_t>;

  void work();
  Expected::iterator next();  // may be the end
  bool has_room_for_next();
  std::optional<Bytes> withdraw(size_t item, std::unique_lock<std::mutex>& lock);

  const Fetch fetch_;
  const uint64_t budget_;

  std::mutex mutex_;
  std::condition_variable changed_;
  Expected expected_;  // and not yet fetched
  std::map<size_t, Bytes> ready_;
  uint64_t ready_bytes_ = 0;
  std::optional<size_t> under_way_;
  size_t last_taken_ = 0;
  bool stops_ = false;
  std::thread thread_;
};

}  // namespace linnet::lef
