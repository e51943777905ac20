#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <span>
#include <type_traits>
#include <vector>

#include "base/buffer.h"

namespace linnet {

// Hands out uninitialised, cache-aligned pieces that all live until reset(). For one thread.
class Arena {
 public:
  // Memory is obtained in blocks of at least this size; untouched pages cost nothing.
  explicit Arena(size_t block_bytes = 0) : block_bytes_(block_bytes) {}

  template <typename T>
  std::span<T> take(int64_t count) {
    const auto size = static_cast<size_t>(count);
    return {reinterpret_cast<T*>(take_bytes(size * sizeof(T))), size};
  }

  // As take(), with each element initialised. None is ever destroyed.
  template <typename T>
  std::span<T> make(size_t count) {
    static_assert(std::is_trivially_destructible_v<T>);
    const std::span<T> piece = take<T>(static_cast<int64_t>(count));
    std::uninitialized_value_construct(piece.begin(), piece.end());
    return piece;
  }

  // Frees every piece, keeping enough memory to hand out the same pieces without allocating.
  void reset();

  int64_t allocations() const { return allocations_; }

 private:
  std::byte* take_bytes(size_t bytes);
  void add_block(size_t bytes);

  size_t block_bytes_;
  std::vector<Buffer> blocks_;
  size_t used_in_last_ = 0;
  size_t used_in_all_ = 0;
  int64_t allocations_ = 0;
};

}  // namespace linnet
