#include "runtime/residency.h"

#include <algorithm>
#include <chrono>
#include <utility>

#include "base/os/mapping.h"

namespace linnet {
namespace {

// In this time a kernel reads a megabyte or two.
constexpr std::chrono::microseconds kSweepInterval(50);

}  // namespace

Residency::Residency(const std::vector<Block>& blocks, size_t cap) : cap_(cap) {
  const size_t page = os::page_size();
  bool is_marked = false;
  for (const Block& block : blocks) {
    pages_.push_back(
        {const_cast<std::byte*>(block.data()), (block.size() + page - 1) / page * page});
    // Marking every other block parts each from both of its neighbours.
    if (!block.empty() && std::exchange(is_marked, !is_marked)) {
      os::set_pages_apart({pages_.back().start, pages_.back().size});
    }
  }
  thread_ = std::thread([this] { serve(); });
}

Residency::~Residency() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  wake_.notify_one();
  thread_.join();
}

Range Residency::add_step(std::span<const size_t> blocks) {
  const int64_t first = std::ssize(uses_);
  for (const size_t block : blocks) {
    const bool is_new = std::find(uses_.begin() + first, uses_.end(), block) == uses_.end();
    if (is_new && pages_[block].size > 0) uses_.push_back(block);
  }
  ends_.resize(uses_.size(), std::ssize(uses_));
  return {first, std::ssize(uses_)};
}

void Residency::enter(Range step) {
  const std::lock_guard lock(mutex_);
  const auto blocks = std::span(uses_).subspan(step.begin, step.size());
  for (const size_t block : blocks) {
    if (pages_[block].is_resident) ++pages_[block].users;
  }
  // Those are safe now from being dropped for the others.
  for (const size_t block : blocks) {
    Pages& pages = pages_[block];
    pages.last_use = ++clock_;
    if (pages.is_resident) continue;
    if (pages.users == 0 && !admit(pages)) ++overflowing_;
    ++pages.users;
  }
  const int64_t next = step.end % std::ssize(uses_);
  to_fetch_ = {next, ends_[next]};
  wake_.notify_one();
}

void Residency::leave(Range step) {
  const std::lock_guard lock(mutex_);
  for (const size_t block : std::span(uses_).subspan(step.begin, step.size())) {
    Pages& pages = pages_[block];
    if (--pages.users > 0 || pages.is_resident) continue;
    evict(pages);
    --overflowing_;
  }
}

bool Residency::admit(Pages& pages) {
  while (resident_bytes_ + pages.size > cap_) {
    Pages* oldest = nullptr;
    for (Pages& other : pages_) {
      if (!other.is_resident || other.users > 0) continue;
      if (oldest == nullptr || other.last_use < oldest->last_use) oldest = &other;
    }
    if (oldest == nullptr) return false;
    evict(*oldest);
  }
  resident_bytes_ += pages.size;
  pages.is_resident = true;
  return true;
}

void Residency::evict(Pages& pages) {
  os::drop_pages({pages.start, pages.size});
  if (pages.is_resident) resident_bytes_ -= pages.size;
  pages.is_resident = false;
}

void Residency::serve() {
  std::unique_lock lock(mutex_);
  while (!stopping_) {
    if (overflowing_ > 0) {
      sweep(lock);
    } else if (!to_fetch_.empty()) {
      fetch_next(lock);
    } else {
      wake_.wait(lock);
    }
  }
}

void Residency::fetch_next(std::unique_lock<std::mutex>& lock) {
  Pages& pages = pages_[uses_[to_fetch_.begin++]];
  pages.last_use = ++clock_;
  if (pages.is_resident || pages.size > cap_ || !admit(pages)) return;
  ++pages.users;
  lock.unlock();
  os::fetch_pages({pages.start, pages.size});
  lock.lock();
  --pages.users;
}

void Residency::sweep(std::unique_lock<std::mutex>& lock) {
  for (Pages& pages : pages_) {
    if (pages.users > 0 && !pages.is_resident) evict(pages);
  }
  wake_.wait_for(lock, kSweepInterval);
}

}  // namespace linnet
