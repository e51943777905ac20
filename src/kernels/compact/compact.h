// Products with weights that are stored in 16, 8 or 4 bits. Highway 1.0 has no dot products of
// bytes, so each instruction set has a short file of intrinsics, and all share products-inl.h.
#pragma once

#include <cstdint>
#include <span>
#include <string_view>
#include <vector>

#include "kernels/isa.h"

namespace linnet::kernels::compact {

enum class Format : uint8_t { kF16, kBF16, kInt8, kInt4 };

// Weights are packed in the same way for every machine: panels of 16 columns, each a run of groups
// of 32 steps of depth, padded with zeros. A group is
//
//   f16, bf16  [step][column]
//   int8       a float16 scale for each column, then codes + 128 as [step / 4][column][step % 4]
//   int4       likewise with codes + 8; steps 16 to 31 lie in the high halves of steps 0 to 15
inline constexpr int64_t kPanel = 16;
inline constexpr int64_t kGroup = 32;
inline constexpr int64_t kScaleBytes = 2 * kPanel;

constexpr bool is_integer(Format format) { return format >= Format::kInt8; }

constexpr int64_t group_bytes(Format format) {
  if (!is_integer(format)) return 2 * kGroup * kPanel;
  return kScaleBytes + kGroup * kPanel / (format == Format::kInt4 ? 2 : 1);
}

// A group of one row of the input, as integer formats read it. The others read padded floats.
struct InputGroup {
  int8_t codes[kGroup];  // from -127 to 127
  float scale;
  int32_t offset;  // minus what the zero of the weights' codes adds to a sum
};

constexpr int32_t zero_code(Format format) { return format == Format::kInt4 ? 8 : 128; }

constexpr int64_t input_group_bytes(Format format) {
  return is_integer(format) ? sizeof(InputGroup) : kGroup * sizeof(float);
}

// The input is cut into blocks of at most so many rows, which every register tile divides.
inline constexpr int64_t kBlockRows = 48;

// One row of the input, of a block whose rows are staged as [group][row].
struct Staging {
  const float* row = nullptr;
  int64_t depth = 0;
  const float* factors = nullptr;  // if not null, one for each step of depth
  void* staged = nullptr;          // the row's first group
  int64_t block_rows = 1;
};

// output[row][column] = the sum over the depth of input[row] * weights[column].
struct Product {
  const void* input = nullptr;  // a staged block
  int64_t rows = 0;
  int64_t groups = 0;
  const uint8_t* weights = nullptr;
  int64_t panels = 0;
  float* output = nullptr;  // has room for all of the panels' columns
  int64_t output_stride = 0;
};

struct Routines {
  std::string_view name;
  // `weights` is [step][column] for whole groups. False if one is beyond the format's range.
  bool (*encode)(Format format, const float* weights, int64_t groups, uint8_t* panel) = nullptr;
  void (*stage)(Format format, const Staging& staging) = nullptr;
  void (*multiply)(Format format, const Product& product) = nullptr;
};

// Writes one column of a panel from codes that are rounded already, and their groups' scales.
void place_column(Format format, const uint16_t* scales, std::span<const int8_t> codes,
                  int64_t column, uint8_t* panel);

// The reverse.
void take_column(Format format, const uint8_t* panel, int64_t column, uint16_t* scales,
                 std::span<int8_t> codes);

// Those that `isa` allows and this machine has, the fastest last. Integer sums are equal in all.
std::vector<Routines> routines_within(Isa isa);

}  // namespace linnet::kernels::compact
