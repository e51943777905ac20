#include "formats/lef/prefetcher.h"

namespace linnet::lef {

Prefetcher::~Prefetcher() {
  {
    const std::lock_guard lock(mutex_);
    stops_ = true;
  }
  changed_.notify_all();
  if (thread_.joinable()) thread_.join();
}

void Prefetcher::expect(size_t item, uint64_t size) {
  const std::lock_guard lock(mutex_);
  if (size <= budget_ && !ready_.contains(item) && under_way_ != item) expected_[item] = size;
}

void Prefetcher::forget(size_t item) {
  std::unique_lock lock(mutex_);
  withdraw(item, lock);
}

Bytes Prefetcher::take(size_t item) {
  std::unique_lock lock(mutex_);
  const bool was_due = expected_.contains(item);
  const std::optional<Bytes> ready = withdraw(item, lock);
  // What fills the budget has been passed over, so it makes room for what follows this item.
  if (was_due && next() != expected_.end() && next()->first < item && !has_room_for_next()) {
    ready_.clear();
    ready_bytes_ = 0;
  }
  last_taken_ = item;
  lock.unlock();
  // The thread is woken afterwards, or it could keep the caller waiting for the source.
  Bytes bytes = ready ? *ready : fetch_(item);
  lock.lock();
  if (!thread_.joinable() && !expected_.empty()) thread_ = std::thread([this] { work(); });
  changed_.notify_all();
  return bytes;
}

std::optional<Bytes> Prefetcher::withdraw(size_t item, std::unique_lock<std::mutex>& lock) {
  expected_.erase(item);
  changed_.wait(lock, [&] { return under_way_ != item; });
  auto node = ready_.extract(item);
  if (node.empty()) return std::nullopt;
  ready_bytes_ -= node.mapped().size();
  return std::move(node.mapped());
}

Prefetcher::Expected::iterator Prefetcher::next() {
  const auto after = expected_.upper_bound(last_taken_);
  return after != expected_.end() ? after : expected_.begin();
}

bool Prefetcher::has_room_for_next() {
  return !expected_.empty() && ready_bytes_ + next()->second <= budget_;
}

void Prefetcher::work() {
  std::unique_lock lock(mutex_);
  while (true) {
    changed_.wait(lock, [this] { return stops_ || has_room_for_next(); });
    if (stops_) return;
    const size_t item = next()->first;
    expected_.erase(item);
    under_way_ = item;
    lock.unlock();
    std::optional<Bytes> bytes;
    try {
      bytes = fetch_(item);
    } catch (...) {
      bytes.reset();  // take() tries again, and reports it
    }
    lock.lock();
    if (bytes) {
      ready_bytes_ += bytes->size();
      ready_.emplace(item, std::move(*bytes));
    }
    under_way_.reset();
    changed_.notify_all();
  }
}

}  // namespace linnet::lef
