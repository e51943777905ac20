// Constant weights in the order that the product kernel reads them.
//
// A thread reads blocks of 4 columns by 4 steps of depth, each in `parts` words of 16 bytes (8 for
// int4). A panel is 32 columns, and holds [step][part][column / 4][quad], where a step is as many
// quads of depth as the threads of a unit take side by side. Within a block:
//
//   f32        part 2j + h has depths 2h and 2h + 1 of columns 2j and 2j + 1, the column fastest
//   f16, bf16  part j has depths 0 and 1 of column 2j, and of 2j + 1; then depths 2 and 3 likewise
//   int8       a word for each column, with codes + 128
//   int4       half a word for each column, with codes + 8
//
// Those are the orders in which tensor cores take their operands. After all the codes come their
// float16 scales, as [panel][depth / 32][column].
#pragma once

#include <functional>
#include <span>
#include <vector>

#include "ir/coded_elements.h"

namespace linnet::gpu {

enum class Format : uint8_t { kF32, kF16, kBF16, kInt8, kInt4 };

inline constexpr int64_t kPanel = 32;

std::string_view name_of(Format format);
constexpr bool is_integer(Format format) { return format >= Format::kInt8; }

// Read only when they are packed, and then from one thread.
class WeightSource {
 public:
  virtual ~WeightSource() = default;

  // `target` holds zeros, and may be longer than the depth.
  virtual void read(int64_t batch, int64_t column, std::span<float> target) = 0;

  // The matrices whose columns follow one another, if a file holds them all in this format.
  virtual std::vector<GroupedCodes> stored_codes(Format /*format*/) { return {}; }
};

struct WeightLayout {
  Format format = Format::kF32;
  int64_t batches = 1;
  int64_t columns = 0;  // of each batch, which begins a new panel
  int64_t depth = 0;
  int64_t quads = 1;  // of one step

  int64_t parts() const { return format == Format::kF32 ? 4 : is_integer(format) ? 1 : 2; }
  int64_t part_words() const { return format == Format::kInt4 ? 2 : 4; }
  int64_t steps() const { return ceil_div(depth, 4 * quads); }
  int64_t groups() const { return ceil_div(depth, GroupedCodes::kGroup); }
  int64_t panels() const { return ceil_div(columns, kPanel); }

  // Of one panel.
  int64_t block_words() const { return steps() * parts() * 8 * quads * part_words(); }
  int64_t scale_words() const { return is_integer(format) ? groups() * kPanel / 2 : 0; }
  int64_t bytes() const { return 4 * (block_words() + scale_words()); }
};

// Its functions throw, with ErrorCode::kHardware, for weights beyond the format's range.
class WeightPacker {
 public:
  WeightPacker(std::shared_ptr<WeightSource> source, const WeightLayout& layout, std::string label)
      : source_(std::move(source)), layout_(layout), label_(std::move(label)) {}

  // These panels of every batch.
  std::vector<uint32_t> pack(Range panels);

  // For int4: the float by which the input is multiplied at each depth, for whole steps.
  std::vector<uint32_t> input_factors();

 private:
  void prepare_codes();
  void pack_floats(int64_t batch, int64_t panel, uint32_t* blocks) const;
  void pack_codes(int64_t panel, uint32_t* blocks, uint32_t* scales) const;
  GroupedCodes codes_of(Range columns) const;
  GroupedCodes round_columns(Range columns) const;
  int64_t block_at(int64_t column, int64_t quad) const;
  [[noreturn]] void refuse_range() const;

  std::shared_ptr<WeightSource> source_;
  WeightLayout layout_;
  std::string label_;
  bool has_prepared_ = false;
  std::vector<GroupedCodes> stored_;
  std::vector<float> factors_;  // of the weights, where they are rounded here
};

}  // namespace linnet::gpu
