#pragma once

#include <algorithm>
#include <cstdint>
#include <span>
#include <vector>

#include "base/range.h"

namespace linnet {

// The recent part of a stream. Positions count from its start, and silence lies around it.
class SampleWindow {
 public:
  int64_t end() const { return begin_ + std::ssize(samples_); }

  void add(std::span<const float> more) {
    samples_.insert(samples_.end(), more.begin(), more.end());
  }

  void copy(int64_t position, std::span<float> to) const {
    std::ranges::fill(to, 0);
    const Range held = Range{position, position + std::ssize(to)}.intersect({begin_, end()});
    if (!held.empty()) {
      std::copy_n(&samples_[held.begin - begin_], held.size(), &to[held.begin - position]);
    }
  }

  // A copy, valid until the next call.
  std::span<float> read(int64_t position, int64_t count) {
    copy_.resize(count);
    copy(position, copy_);
    return copy_;
  }

  void drop_before(int64_t position) {
    const int64_t count = std::clamp<int64_t>(position - begin_, 0, std::ssize(samples_));
    samples_.erase(samples_.begin(), samples_.begin() + count);
    begin_ += count;
  }

 private:
  int64_t begin_ = 0;
  std::vector<float> samples_;
  std::vector<float> copy_;
};

}  // namespace linnet
