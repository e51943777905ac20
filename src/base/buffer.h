#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

namespace linnet {

inline constexpr size_t kCacheLine = 64;

// Uninitialised memory that starts on a cache line. All tensor memory comes from here.
class Buffer {
 public:
  Buffer() = default;
  explicit Buffer(size_t bytes);  // throws when the machine does not have that much

  std::byte* data() const { return data_.get(); }
  size_t size() const { return size_; }

 private:
  struct Free {
    void operator()(std::byte* data) const;
  };

  std::unique_ptr<std::byte, Free> data_;
  size_t size_ = 0;
};

// Hands the heap's free pages back to the system.
void trim_heap();

}  // namespace linnet
