// Routines for layers whose activations are unsigned 8-bit codes. Each instruction set has a short
// file of intrinsics, and all share the -inl.h files. No sum saturates, so all give the same sums.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "base/code_rounding.h"
#include "kernels/isa.h"

namespace linnet::kernels::integer {

// What the 32 bits of a lane hold in one step of a product.
enum class Operands : uint8_t {
  kBytes,  // four codes, for processors that have dot products of bytes
  kWords,  // two 16-bit numbers
};

inline constexpr int64_t kStepBytes = 4;
inline constexpr int64_t kMaxVectorBytes = 64;  // staged inputs may be read this far past their end

inline constexpr int kMaxPairSum = 128;

enum class Result : uint8_t { kSums, kFloats, kCodes };

// A column's sum begins at its start. A float is the sum times its scale plus its offset, clamped,
// and a code is that rounded. The lists are padded to whole vectors.
struct Finish {
  const int32_t* starts = nullptr;
  const float* scales = nullptr;
  const float* offsets = nullptr;
  Result result = Result::kSums;
  CodeRounding rounding;
};

// Each pixel of the result reads `steps` steps from input + its own offset + that of each run.
struct Product {
  const uint8_t* input = nullptr;
  const int64_t* pixels = nullptr;
  int64_t pixel_count = 0;
  const int64_t* runs = nullptr;
  int64_t run_count = 0;
  int64_t steps = 0;
  const uint8_t* weights = nullptr;  // [run][step][column], with columns padded to whole vectors
  int64_t columns = 0;               // one panel at most
  Finish finish;
  void* output = nullptr;
  int64_t output_stride = 0;  // in elements
};

// A depthwise filter is stated as a Product whose runs are its taps, padded to whole steps, and
// whose input is bytes. Its panel is four vectors wide. Its weights are [step][place], and the
// lists of its Finish go by place too.
constexpr int64_t depthwise_place(int64_t column, int64_t lanes) {
  return column % 16 / 4 * lanes + column / 16 * 4 + column % 4;
}

// Tiles of a 3x3 filter by Winograd's algorithm, in whole numbers that wrap round. Each is `points`
// squared inputs for `points` - 2 squared outputs, and they are numbered row by row.
struct WinogradTiles {
  int64_t points = 0;  // 4 or 6
  int64_t first = 0;
  int64_t count = 0;
  int64_t across = 0;  // tiles in a row
};

// Transformed tiles, as [point][tile][channel]. Strides are in bytes.
struct WinogradPoints {
  uint8_t* data = nullptr;
  int64_t point_stride = 0;
  int64_t tile_stride = 0;
};

// Some channels of an image, from the corner of tile 0.
struct WinogradImage {
  void* data = nullptr;
  int64_t height = 0;
  int64_t width = 0;
  int64_t pixel_stride = 0;  // in elements
  int64_t channels = 0;
};

// The transform of a filter's three taps, scaled to whole numbers that leave room in 16 bits.
inline constexpr int kWinogradFilter4[4][3] = {{2, 0, 0}, {1, 1, 1}, {1, -1, 1}, {0, 0, 2}};
inline constexpr int kWinogradFilter6[6][3] = {{6, 0, 0}, {-4, -4, -4}, {-4, 4, -4},
                                               {1, 2, 4}, {1, -2, 4},   {0, 0, 6}};

// That scaling costs a sum some of its 32 bits: it must lie strictly within plus or minus this.
constexpr int64_t winograd_limit(int64_t points) { return int64_t{1} << (points == 4 ? 29 : 25); }

// Rows of codes. A stride of 0 repeats one row.
struct Rows {
  const uint8_t* data = nullptr;
  int64_t stride = 0;
};

// Where a result goes, and its size. It may be the very memory of an operand.
struct Block {
  uint8_t* data = nullptr;
  int64_t stride = 0;
  int64_t rows = 0;
  int64_t columns = 0;
};

// The routines for one kind of operands.
struct Products {
  // The products of each two neighbouring bytes are added in 16 bits, which is exact only if their
  // weights add up to at most kMaxPairSum in magnitude. There is then no `depthwise`.
  bool adds_pairs = false;
  int shift = 0;            // what staging subtracts from each code
  int depthwise_shift = 0;  // the same for a depthwise filter
  void (*stage)(const uint8_t* codes, int64_t count, uint8_t* staged) = nullptr;
  void (*multiply)(const Product& product) = nullptr;
  void (*depthwise)(const Product& product) = nullptr;
};

struct Routines {
  std::string_view name;
  int64_t lanes = 0;
  int64_t panel = 0;  // columns
  Products bytes;     // empty without products of bytes
  Products words;

  // From staged words that cover all the tiles; and from one panel's sums, of which only those
  // within the image are stored.
  void (*winograd_input)(const WinogradTiles& tiles, const WinogradImage& staged,
                         const WinogradPoints& points) = nullptr;
  void (*winograd_output)(const WinogradTiles& tiles, const WinogradPoints& sums,
                          const Finish& finish, const WinogradImage& output) = nullptr;

  // Rounds real / scale.
  void (*quantize)(const float* reals, int64_t count, float scale, const CodeRounding& rounding,
                   uint8_t* codes) = nullptr;
  void (*dequantize)(const uint8_t* codes, int64_t count, float zero, float scale,
                     float* reals) = nullptr;
  void (*combine)(const CodeArithmetic& arithmetic, Rows a, Rows b, const Block& result) = nullptr;
  void (*look_up)(const uint8_t* table, Rows codes, const Block& result) = nullptr;

  // For each row of the result, the largest of the rows at these offsets from its own.
  void (*maximum)(Rows codes, const int64_t* taps, int64_t tap_count,
                  const Block& result) = nullptr;
  // Adds each of `rows` rows to `sums`.
  void (*accumulate)(Rows codes, int64_t rows, int64_t columns, int32_t* sums) = nullptr;
  // Rounds sum / divisor * scale + offset.
  void (*round_means)(const int32_t* sums, int64_t count, float divisor, float scale, float offset,
                      const CodeRounding& rounding, uint8_t* codes) = nullptr;
  void (*transpose)(Rows codes, const Block& result) = nullptr;

  const Products& products(Operands operands) const {
    return operands == Operands::kBytes ? bytes : words;
  }
};

// Those that `isa` allows and this machine has, the fastest last.
std::vector<Routines> routines_within(Isa isa);

}  // namespace linnet::kernels::integer
