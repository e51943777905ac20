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

// Keys or values, as float32 or float16. Each row is dense.
struct StoredRows {
  const void* data = nullptr;
  int64_t row_stride = 0;
};

inline constexpr int64_t kSegmentKeys = 128;

// One query of each head that shares some keys, against up to kSegmentKeys of those. The segments'
// results are partial softmaxes, which the caller merges.
struct QuerySegment {
  int64_t heads = 0;
  int64_t depth = 0;
  int64_t width = 0;
  int64_t length = 0;
  const float* queries = nullptr;  // [head][depth], already scaled
  bool has_halves = false;
  StoredRows keys;
  StoredRows values;
  Matrix mask;  // [head][key]; its data is null if there is none
  // The segment that this thread will take next, which is fetched meanwhile.
  const QuerySegment* next = nullptr;
  bool is_fetched = false;  // as the `next` of another
  // [head]: `width` sums of weighted values, the highest score, and the total of the weights, which
  // are relative to that score.
  float* results = nullptr;
};

struct DecodingKernels {
  void (*attend)(const QuerySegment& segment) = nullptr;
  // Turns each pair of an element of the first half of `source` and one of the second.
  void (*rotate)(const float* source, const float* cosines, const float* sines, int64_t pairs,
                 float* target) = nullptr;
  // To float16, saturating, and back.
  void (*narrow)(const float* source, int64_t count, void* target) = nullptr;
  void (*widen)(const void* source, int64_t count, float* target) = nullptr;
};

inline int64_t attention_scratch_size(int64_t depth, int64_t width, int64_t panel_width) {
  return round_up((depth + width + 2 * kKeyBlock) * panel_width, 16);
}

}  // namespace linnet::kernels
