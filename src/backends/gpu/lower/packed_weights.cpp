#include "backends/gpu/lower/packed_weights.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>

#include "base/convert.h"
#include "base/error.h"
#include "kernels/compact/compact.h"
#include "kernels/compact/equalizing.h"

namespace linnet::gpu {

namespace compact = kernels::compact;

std::string_view name_of(Format format) {
  constexpr std::array<std::string_view, 5> kNames = {"f32", "f16", "bf16", "int8", "int4"};
  return kNames[static_cast<size_t>(format)];
}

void WeightPacker::refuse_range() const {
  fail(ErrorCode::kHardware, "{} has weights beyond the range of {}", label_,
       name_of(layout_.format));
}

// The first word of the block's first part, within its panel.
int64_t WeightPacker::block_at(int64_t column, int64_t quad) const {
  const int64_t lane = column % kPanel / 4 * layout_.quads + quad % layout_.quads;
  return (quad / layout_.quads * layout_.parts() * 8 * layout_.quads + lane) * layout_.part_words();
}

void WeightPacker::pack_floats(int64_t batch, int64_t panel, uint32_t* blocks) const {
  constexpr float kLargestHalf = 65504;
  const int64_t quads = layout_.steps() * layout_.quads;
  const int64_t part_stride = 8 * layout_.quads * layout_.part_words();
  const auto is_too_large = [](float x) { return std::isfinite(x) && std::abs(x) > kLargestHalf; };
  std::vector<float> weights(4 * quads);
  std::vector<uint32_t> pairs(2 * quads);
  for (int64_t column = panel * kPanel; column < std::min((panel + 1) * kPanel, layout_.columns);
       ++column) {
    std::ranges::fill(weights, 0);
    source_->read(batch, column, weights);
    if (layout_.format == Format::kF16 && std::ranges::any_of(weights, is_too_large))
      refuse_range();
    if (layout_.format != Format::kF32) {
      convert(DType::kF32, weights.data(), 1,
              layout_.format == Format::kF16 ? DType::kF16 : DType::kBF16, pairs.data(), 4 * quads);
    }
    for (int64_t quad = 0; quad < quads; ++quad) {
      uint32_t* target = blocks + block_at(column, quad) + column % 2 +
                         column % 4 / 2 * layout_.parts() / 2 * part_stride;
      if (layout_.format != Format::kF32) {
        target[0] = pairs[2 * quad];
        target[2] = pairs[2 * quad + 1];
        continue;
      }
      for (const int64_t step : {0, 1, 2, 3})
        target[step / 2 * part_stride + step % 2 * 2] =
            std::bit_cast<uint32_t>(weights[4 * quad + step]);
    }
  }
}

void WeightPacker::prepare_codes() {
  if (std::exchange(has_prepared_, true)) return;
  stored_ = source_->stored_codes(layout_.format);
  if (!stored_.empty() || layout_.format != Format::kInt4) return;
  const int64_t depth = layout_.depth;
  std::vector<float> weights;
  factors_ = compact::equalizing_factors(depth, layout_.columns, [&](Range columns) {
    weights.assign(columns.size() * depth, 0);
    for (int64_t index = 0; index < columns.size(); ++index)
      source_->read(0, columns.begin + index, std::span(weights).subspan(index * depth, depth));
    return compact::WeightColumns{weights.data(), 1, depth};
  });
}

// By the CPU's routine, so that both hold the same codes.
GroupedCodes WeightPacker::round_columns(Range columns) const {
  static const compact::Routines routines = compact::routines_within(kernels::default_isa()).back();
  const auto format =
      layout_.format == Format::kInt4 ? compact::Format::kInt4 : compact::Format::kInt8;
  const int64_t depth = layout_.depth;
  const int64_t groups = layout_.groups();
  std::vector<float> weights(depth);
  std::vector<float> plain(groups * compact::kGroup * compact::kPanel);
  for (int64_t index = 0; index < columns.size(); ++index) {
    source_->read(0, columns.begin + index, weights);
    for (int64_t step = 0; step < depth; ++step)
      plain[step * compact::kPanel + index] =
          weights[step] * (factors_.empty() ? 1 : factors_[step]);
  }
  std::vector<uint8_t> panel(groups * compact::group_bytes(format));
  if (!routines.encode(format, plain.data(), groups, panel.data())) refuse_range();
  GroupedCodes result;
  result.scales.resize(columns.size() * groups);
  result.codes.resize(columns.size() * depth);
  for (int64_t index = 0; index < columns.size(); ++index) {
    compact::take_column(format, panel.data(), index, &result.scales[index * groups],
                         std::span(result.codes).subspan(index * depth, depth));
  }
  return result;
}

GroupedCodes WeightPacker::codes_of(Range columns) const {
  if (stored_.empty()) return round_columns(columns);
  GroupedCodes result;
  for (const GroupedCodes& matrix : stored_) {
    const Range mine = columns.intersect({0, matrix.layout.columns});
    const auto append = [&](auto& target, const auto& source, int64_t length) {
      target.insert(target.end(), source.begin() + mine.begin * length,
                    source.begin() + mine.end * length);
    };
    if (!mine.empty()) {
      append(result.scales, matrix.scales, layout_.groups());
      append(result.codes, matrix.codes, layout_.depth);
    }
    columns = {columns.begin - matrix.layout.columns, columns.end - matrix.layout.columns};
  }
  return result;
}

void WeightPacker::pack_codes(int64_t panel, uint32_t* blocks, uint32_t* scales) const {
  const int64_t bits = layout_.format == Format::kInt4 ? 4 : 8;
  const int64_t groups = layout_.groups();
  for (int64_t first = panel * kPanel; first < std::min((panel + 1) * kPanel, layout_.columns);
       first += compact::kPanel) {
    const Range columns = {first, std::min(first + compact::kPanel, layout_.columns)};
    const GroupedCodes coded = codes_of(columns);
    for (int64_t index = 0; index < columns.size(); ++index) {
      const int64_t column = (first + index) % kPanel;
      for (int64_t group = 0; group < groups; ++group) {
        scales[(group * kPanel + column) / 2] |= uint32_t{coded.scales[index * groups + group]}
                                                 << (column % 2 * 16);
      }
      const int64_t first_bit = column % 4 * 4 * bits;
      for (int64_t quad = 0; 4 * quad < layout_.depth; ++quad) {
        uint32_t word = 0;
        for (int64_t step = 0; step < std::min<int64_t>(4, layout_.depth - 4 * quad); ++step) {
          const int code = coded.codes[index * layout_.depth + 4 * quad + step] + (1 << (bits - 1));
          word |= static_cast<uint32_t>(code) << (step * bits);
        }
        blocks[block_at(column, quad) + first_bit / 32] |= word << (first_bit % 32);
      }
    }
  }
}

std::vector<uint32_t> WeightPacker::pack(Range panels) {
  if (is_integer(layout_.format)) prepare_codes();
  const int64_t count = layout_.batches * panels.size();
  std::vector<uint32_t> words(count * layout_.bytes() / 4);
  uint32_t* scales = words.data() + count * layout_.block_words();
  for (int64_t index = 0; index < count; ++index) {
    const int64_t panel = panels.begin + index % panels.size();
    uint32_t* blocks = words.data() + index * layout_.block_words();
    if (is_integer(layout_.format)) {
      pack_codes(panel, blocks, scales + index * layout_.scale_words());
    } else {
      pack_floats(index / panels.size(), panel, blocks);
    }
  }
  return words;
}

std::vector<uint32_t> WeightPacker::input_factors() {
  prepare_codes();
  std::vector<float> factors(layout_.steps() * layout_.quads * 4, 1);
  if (!stored_.empty()) std::ranges::copy(stored_.front().factors, factors.begin());
  std::ranges::transform(factors_, factors.begin(), [](float factor) { return 1 / factor; });
  std::vector<uint32_t> words(factors.size());
  std::memcpy(words.data(), factors.data(), 4 * words.size());
  return words;
}

}  // namespace linnet::gpu
