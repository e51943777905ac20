// What the attention kernel works on.
#pragma once

#include <cstdint>

#include "base/range.h"

namespace linnet::kernels {

// Keys are taken in blocks of this many, counted from key 0.
inline constexpr int64_t kKeyBlock = 96;

// A mask this low replaces its score, as adding it would for any sound one. What lies behind it,
// such as the unused part of a cache, may be anything.
inline constexpr float kHidingMask = -1e30F;

// What a mask does to a block of keys, for a panel of queries.
enum class MaskEffect : uint8_t { kNone, kSome, kHidesAll };

struct Matrix {
  const float* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 1;
};

// Up to a panel's width of queries, of one head.
struct AttentionPanel {
  int64_t count = 0;
  int64_t depth = 0;
  int64_t width = 0;   // of a value
  int64_t length = 0;  // the number of keys
  Matrix queries;
  Matrix keys;
  Matrix values;
  float scale = 1;
  Matrix mask;                          // [query][key]; its data is null if there is none
  const MaskEffect* effects = nullptr;  // with a mask, one for each block of keys
  Range window;                         // the keys that query 0 sees; it moves on with each query
  bool zero_masked_rows = false;
  float* output = nullptr;
  int64_t output_stride = 0;
};

inline int64_t attention_scratch_size(int64_t depth, int64_t width, int64_t panel_width) {
  return round_up((depth + width + 2 * kKeyBlock) * panel_width, 16);
}

}  // namespace linnet::kernels
