#include "base/arena.h"

#include <algorithm>
#include <utility>

#include "base/allocator.h"
#include "base/poison.h"

namespace linnet {

std::byte* Arena::take_bytes(size_t bytes) {
  // The spare line keeps equal pieces out of one cache set, and lets ASan see an overrun.
  const size_t padded = (bytes + 2 * kCacheLine - 1) / kCacheLine * kCacheLine;
  if (blocks_.empty() || padded > blocks_.back().size() - used_in_last_) add_block(padded);
  std::byte* piece = blocks_.back().data() + used_in_last_;
  used_in_last_ += padded;
  used_in_all_ += padded;
  count_as_used(blocks_.back(), used_in_last_);
  ASAN_UNPOISON_MEMORY_REGION(piece, bytes);
  ASAN_POISON_MEMORY_REGION(piece + bytes, padded - bytes);
  return piece;
}

void Arena::add_block(size_t bytes) {
  blocks_.push_back(reserve_buffer(bytes, block_bytes_));
  used_in_last_ = 0;
  ++allocations_;
}

void Arena::reset() {
  const size_t used = std::exchange(used_in_all_, 0);
  if (blocks_.size() > 1) {
    const size_t needed = std::max(used, blocks_.front().size());
    blocks_.clear();
    add_block(needed + needed / 4);
  } else if (!blocks_.empty()) {
    ASAN_POISON_MEMORY_REGION(blocks_.back().data(), used_in_last_);
  }
  used_in_last_ = 0;
}

}  // namespace linnet
