#pragma once

#include <functional>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

namespace linnet {

// Keeps a few objects between uses, for the sake of their working memory. Thread-safe.
template <typename Worker>
class IdlePool {
 public:
  // Destroying it gives the worker back, so the pool must outlive it.
  using Lease = std::unique_ptr<Worker, std::function<void(Worker*)>>;
  using Workers = std::span<const std::unique_ptr<Worker>>;

  IdlePool(size_t capacity, std::function<std::unique_ptr<Worker>()> make)
      : capacity_(capacity), make_(std::move(make)) {
    idle_.reserve(capacity + 1);  // so that giving back cannot fail
  }

  size_t capacity() const { return capacity_; }

  // `choose` sees the idle workers, the longest idle first. It gives the index of one, or their
  // number to have a new one made.
  Lease take(const std::function<size_t(Workers)>& choose) {
    Lease lease(nullptr, [this](Worker* worker) { give_back(worker); });
    std::unique_lock lock(mutex_);
    const size_t index = choose(idle_);
    if (index < idle_.size()) {
      lease.reset(idle_[index].release());
      idle_.erase(idle_.begin() + static_cast<ptrdiff_t>(index));
    }
    lock.unlock();
    if (!lease) lease.reset(make_().release());
    return lease;
  }

  // The one that was used last.
  Lease take() {
    return take([](Workers idle) { return idle.empty() ? 0 : idle.size() - 1; });
  }

 private:
  void give_back(Worker* worker) {
    std::unique_ptr<Worker> surplus;  // destroyed after the lock is released
    const std::lock_guard lock(mutex_);
    idle_.emplace_back(worker);
    if (idle_.size() <= capacity_) return;
    surplus = std::move(idle_.front());
    idle_.erase(idle_.begin());
  }

  const size_t capacity_;
  const std::function<std::unique_ptr<Worker>()> make_;
  std::mutex mutex_;
  std::vector<std::unique_ptr<Worker>> idle_;
};

}  // namespace linnet
