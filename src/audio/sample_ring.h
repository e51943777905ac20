#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>
#include <vector>

namespace linnet {

// A queue of samples between one writing and one reading thread, with no lock. Positions count
// every sample that ever entered.
class SampleRing {
 public:
  explicit SampleRing(size_t capacity) : samples_(capacity) {}

  uint64_t begin() const { return begin_; }
  uint64_t end() const { return end_; }
  size_t size() const {
    const uint64_t first = begin_;  // before the end, which cannot then be behind it
    return std::min<uint64_t>(end_ - first, samples_.size());
  }
  size_t room() const { return samples_.size() - size(); }

  // For the writer. Returns how many fitted.
  size_t push(std::span<const float> samples) {
    const size_t count = std::min(samples.size(), room());
    const size_t at = end_ % samples_.size();
    const size_t straight = std::min(count, samples_.size() - at);
    std::ranges::copy(samples.first(straight), samples_.data() + at);
    std::ranges::copy(samples.subspan(straight, count - straight), samples_.data());
    end_ += count;
    return count;
  }

  // For the reader: copies the oldest samples, of which there must be enough, and leaves them.
  void peek(std::span<float> samples) const {
    const size_t at = begin_ % samples_.size();
    const size_t straight = std::min(samples.size(), samples_.size() - at);
    std::copy_n(samples_.data() + at, straight, samples.data());
    std::copy_n(samples_.data(), samples.size() - straight, samples.data() + straight);
  }

  // For the reader.
  void drop_before(uint64_t position) { begin_ = std::max(begin(), position); }

 private:
  static_assert(std::atomic<uint64_t>::is_always_lock_free);

  std::vector<float> samples_;
  std::atomic<uint64_t> begin_ = 0;
  std::atomic<uint64_t> end_ = 0;
};

}  // namespace linnet
