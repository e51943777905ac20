#include "tasks/language/key_value_cache.h"

#include <algorithm>

#include "base/range.h"
#include "base/strided.h"

namespace linnet {

// Growing by half keeps the copying to a few positions for each token.
void KeyValueCache::reserve(int64_t positions, int64_t filled) {
  constexpr size_t kCapacityAxis = 2;
  constexpr int64_t kLeast = 192;
  if (positions <= shape_[kCapacityAxis]) return;
  Shape shape = shape_;
  shape[kCapacityAxis] =
      std::min(round_up(std::max({positions + 32, shape_[kCapacityAxis] * 3 / 2, kLeast}), 32),
               most_positions_);
  Tensor larger(dtype_, shape);
  if (filled > 0) {
    Shape kept = shape_;
    kept[kCapacityAxis] = filled;
    copy_strided(size_of(dtype_), kept, tensor_.data, shape_.strides(), larger.data,
                 shape.strides());
  }
  tensor_ = std::move(larger);
  shape_ = shape;
}

}  // namespace linnet
