// Where kernels put weights that they have rearranged.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string_view>

#include "base/arena.h"

namespace linnet {

class Constant;
struct Value;

// Gives blocks that start on a cache line. A block may come from an earlier start of the same
// model, and its `fill` is then never called. So only a `fill` may read the elements of large
// constants, a block holds no pointers, and the same nodes must always ask for the same blocks in
// the same order.
class Packer {
 public:
  virtual ~Packer() = default;

  // `fill` takes a T*.
  template <typename T, typename Fill>
  const T* pack(int64_t count, const Fill& fill) {
    return try_pack<T>(count, [&](T* block) {
      fill(block);
      return true;
    });
  }

  // Null if `fill` gives false.
  template <typename T, typename Fill>
  const T* try_pack(int64_t count, const Fill& fill) {
    const auto fill_bytes = [&](std::byte* block) { return fill(reinterpret_cast<T*>(block)); };
    return reinterpret_cast<const T*>(pack_bytes(count * sizeof(T), std::ref(fill_bytes)));
  }

 protected:
  virtual const std::byte* pack_bytes(size_t bytes,
                                      const std::function<bool(std::byte*)>& fill) = 0;
};

// For weights that are not constant, and so are packed in each run.
class ScratchPacker : public Packer {
 public:
  explicit ScratchPacker(Arena& scratch) : scratch_(scratch) {}

 private:
  const std::byte* pack_bytes(size_t bytes, const std::function<bool(std::byte*)>& fill) override {
    std::byte* block = scratch_.take<std::byte>(static_cast<int64_t>(bytes)).data();
    return fill(block) ? block : nullptr;
  }

  Arena& scratch_;
};

// A program's own. Its blocks outlive the kernels.
class WeightStore : public Packer {
 public:
  // What `pack_block` gave for the first layer that wanted this constant in this form, so that tied
  // weights are packed once.
  virtual const void* share(const Value& constant, std::string_view form,
                            const std::function<const void*()>& pack_block) = 0;

  // For a kernel that reads a constant where it lies in each run, and so holds it.
  virtual Constant retain(const Value& constant) = 0;
};

}  // namespace linnet
