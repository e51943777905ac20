#include "tasks/packing/rounding.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <map>

#include "base/small_floats.h"
#include "kernels/compact/compact.h"
#include "kernels/compact/equalizing.h"

namespace linnet::packing {
namespace {

namespace compact = kernels::compact;
using compact::kGroup;
using compact::kPanel;
using lef::Numbers;

static_assert(kPanel == lef::kBlockColumns && kPanel == Lanes().size() &&
              kGroup == GroupedCodes::kGroup);

constexpr float kLargestByte = 127;

float root_mean_square(std::span<const float> weights, int64_t count) {
  double energy = 0;
  for (const float weight : weights) energy += double{weight} * weight;
  return static_cast<float>(std::sqrt(energy / static_cast<double>(std::max<int64_t>(count, 1))));
}

// Rounds a panel of columns at a time.
class PanelRounder {
 public:
  PanelRounder(const WeightMatrix& matrix, const Precision& precision,
               std::span<const float> factors, const Compensation& compensation)
      : matrix_(matrix),
        precision_(precision),
        factors_(factors),
        compensation_(compensation),
        depth_(matrix.layout.depth()),
        groups_(ceil_div(depth_, kGroup)),
        weights_(groups_ * kGroup),
        scales_(is_grouped() ? groups_ : 1),
        codes_(depth_) {}

  void round(int64_t panel) {
    panel_ = panel;
    columns_ = Range{0, matrix_.layout.columns}.intersect({panel * kPanel, (panel + 1) * kPanel});
    std::ranges::fill(weights_, Lanes{});
    for (int64_t lane = 0; lane < columns_.size(); ++lane) {
      const std::span<const float> column = matrix_.column(columns_.begin + lane);
      for (int64_t step = 0; step < depth_; ++step)
        weights_[step][lane] = column[step] * factor(step);
    }
    if (is_grouped()) {
      choose_group_scales();
    } else {
      choose_column_scales();
    }
    choose_codes();
  }

  int64_t scales_per_column() const { return std::ssize(scales_); }

  void store(lef::CodedMatrix& coded) const {
    for (int64_t lane = 0; lane < columns_.size(); ++lane) {
      const int64_t column = columns_.begin + lane;
      for (int64_t group = 0; group < scales_per_column(); ++group)
        coded.scales[column * scales_per_column() + group] = scales_[group][lane];
      for (int64_t step = 0; step < depth_; ++step)
        coded.codes[column * depth_ + step] = static_cast<int16_t>(codes_[step][lane]);
    }
  }

  void count_codes(std::map<int, double>& counts) const {
    for (int64_t step = 0; step < depth_; ++step) {
      for (int64_t lane = 0; lane < columns_.size() && is_kept(step); ++lane)
        ++counts[static_cast<int>(codes_[step][lane])];
    }
  }

 private:
  bool is_grouped() const { return precision_.numbers != Numbers::kUniform; }
  float factor(int64_t step) const { return factors_.empty() ? 1 : factors_[step]; }
  bool is_kept(int64_t step) const {
    return matrix_.kept.empty() || matrix_.kept[panel_ * depth_ + step];
  }

  // They are those that the compact kernels would choose, by the routine that every machine has.
  void choose_group_scales() {
    static const auto encode = compact::routines_within(kernels::Isa::kScalar).front().encode;
    const bool is_nibbles = precision_.numbers == Numbers::kInt4;
    const compact::Format format = is_nibbles ? compact::Format::kInt4 : compact::Format::kInt8;
    const float coarsening = is_nibbles ? 1 : kLargestByte / precision_.fineness;
    std::array<uint16_t, compact::group_bytes(compact::Format::kInt8) / 2> packed{};
    for (int64_t group = 0; group < groups_; ++group) {
      encode(format, weights_[group * kGroup].data(), 1, reinterpret_cast<uint8_t*>(packed.data()));
      for (int64_t lane = 0; lane < kPanel; ++lane)
        scales_[group][lane] = from_float16(to_float16(from_float16(packed[lane]) * coarsening));
    }
  }

  void choose_column_scales() {
    int64_t count = 0;
    for (int64_t step = 0; step < depth_; ++step) count += is_kept(step) ? 1 : 0;
    scales_[0] = {};
    for (int64_t lane = 0; lane < columns_.size(); ++lane) {
      const std::span<const float> column = matrix_.column(columns_.begin + lane);
      const auto [low, high] = std::ranges::minmax(column);
      const float scale = std::max(root_mean_square(column, count) / precision_.fineness,
                                   std::max(-low, high) / lef::kLargestUniformCode);
      scales_[0][lane] = std::isnormal(scale) ? scale : 0;
    }
  }

  std::pair<float, float> code_range() const {
    if (precision_.numbers == Numbers::kInt4) return {-8.0F, 7.0F};
    const float largest = is_grouped() ? kLargestByte : lef::kLargestUniformCode;
    return {-largest, largest};
  }

  void choose_codes() {
    const auto [low, high] = code_range();
    const bool compensates = !compensation_.shares.empty();
    Lanes scales = {};
    Lanes inverses = {};
    for (int64_t step = 0; step < depth_; ++step) {
      if (step == 0 || (is_grouped() && step % kGroup == 0)) {
        scales = scales_[step / kGroup];
        std::ranges::transform(scales, inverses.begin(),
                               [](float x) { return x != 0 ? 1 / x : 0; });
      }
      const Lanes weights = weights_[step];
      const float own_factor = factor(step);
      Lanes codes = {};
      if (is_kept(step)) {
        const Lanes extra = compensates ? compensation_.shortfall(step, errors_) : Lanes{};
        for (int64_t lane = 0; lane < kPanel; ++lane) {
          const float exact = (weights[lane] + extra[lane] * own_factor) * inverses[lane];
          // Adding this much leaves no fraction, and so rounds to the nearest even number.
          codes[lane] = std::min(std::max(low, exact), high) + 0x1.8p23F - 0x1.8p23F;
        }
      }
      codes_[step] = codes;
      if (!compensates) continue;
      Lanes& errors = errors_[step % Compensation::kBand];
      for (int64_t lane = 0; lane < kPanel; ++lane)
        errors[lane] = (weights[lane] - codes[lane] * scales[lane]) / own_factor;
    }
  }

  const WeightMatrix& matrix_;
  Precision precision_;
  std::span<const float> factors_;
  const Compensation& compensation_;
  int64_t depth_;
  int64_t groups_;

  int64_t panel_ = 0;
  Range columns_;
  std::vector<Lanes> weights_;  // [step], times its factor, in whole groups
  std::vector<Lanes> scales_;
  std::vector<Lanes> codes_;
  Compensation::Errors errors_{};
};

bool is_integer(Numbers numbers) { return numbers >= Numbers::kInt8; }

using ByteCounts = std::array<double, 256>;

// Huffman's codes, which zstd uses, take a little more than the entropy, and a bit at least. Long
// runs of zeros take less, as matches.
double bits_per_byte(const ByteCounts& counts, double total) {
  constexpr double kOverhead = 0.05;
  constexpr double kBitsPerRun = 14;
  double bits = kOverhead;
  for (const double count : counts)
    bits += count > 0 ? count / total * std::log2(total / count) : 0;
  return std::min(std::max(bits, 1.0), kBitsPerRun * (1 - counts[0] / total));
}

double bits_per_code(const WeightMatrix& matrix, const Precision& precision) {
  constexpr int64_t kSampledWeights = 16 << 10;
  const int64_t panels = ceil_div(matrix.layout.columns, kPanel);
  const int64_t sampled =
      std::min(panels, ceil_div(kSampledWeights, kPanel * matrix.layout.depth()));
  const Compensation none;
  PanelRounder rounder(matrix, precision, {}, none);
  std::map<int, double> counts;
  for (int64_t sample = 0; sample < sampled; ++sample) {
    rounder.round((2 * sample + 1) * panels / (2 * sampled));
    rounder.count_codes(counts);
  }
  ByteCounts low = {};
  ByteCounts high = {};
  double total = 0;
  for (const auto& [code, count] : counts) {
    low[static_cast<uint8_t>(code)] += count;
    high[static_cast<uint8_t>((code + 128) >> 8)] += count;
    total += count;
  }
  return bits_per_byte(low, total) + bits_per_byte(high, total);
}

}  // namespace

bool can_hold(Numbers numbers, float largest) {
  if (numbers == Numbers::kF32) return std::isfinite(largest);
  if (numbers == Numbers::kBF16 || numbers == Numbers::kUniform) return largest <= 0x1p126F;
  // int4's factors are at most 8, and a code may stand for a little more than its weight.
  constexpr float kLargestHalf = 65504;
  const float most = numbers == Numbers::kF16 ? kLargestHalf : kLargestHalf / 8;
  const float least = numbers == Numbers::kF16 ? 0x1p-12F : 0x1p-10F;
  return largest == 0 || (least <= largest && largest <= most);
}

std::vector<float> equalizing_factors(std::span<const WeightMatrix> matrices) {
  const int64_t depth = matrices.front().layout.depth();
  std::vector<std::span<const float>> columns;
  for (const WeightMatrix& matrix : matrices) {
    for (int64_t i = 0; i < matrix.layout.columns; ++i) columns.push_back(matrix.column(i));
  }
  std::vector<float> joined;
  return kernels::compact::equalizing_factors(depth, std::ssize(columns), [&](Range wanted) {
    joined.clear();
    for (int64_t i = wanted.begin; i < wanted.end; ++i)
      joined.insert(joined.end(), columns[i].begin(), columns[i].end());
    return kernels::compact::WeightColumns{joined.data(), 1, depth};
  });
}

lef::CodedMatrix round_weights(const WeightMatrix& matrix, const Precision& precision,
                               std::span<const float> factors, const Compensation& compensation) {
  lef::CodedMatrix coded = {precision.numbers, matrix.layout, matrix.kept};
  if (!is_integer(precision.numbers)) {
    coded.values = matrix.values;
    return coded;
  }
  for (const float factor : factors) coded.factors.push_back(1 / factor);
  PanelRounder rounder(matrix, precision, factors, compensation);
  coded.scales.resize(matrix.layout.columns * rounder.scales_per_column());
  coded.codes.resize(matrix.layout.elements());
  for (int64_t panel = 0; panel * kPanel < matrix.layout.columns; ++panel) {
    rounder.round(panel);
    rounder.store(coded);
  }
  return coded;
}

double estimate_bytes(const WeightMatrix& matrix, const Precision& precision) {
  const auto all = static_cast<double>(matrix.layout.elements());
  const auto blocks = static_cast<double>(matrix.kept.size());
  const double count =
      blocks == 0
          ? all
          : all * static_cast<double>(std::count(matrix.kept.begin(), matrix.kept.end(), true)) /
                blocks;
  const double scales = precision.numbers == Numbers::kUniform
                            ? 4 * static_cast<double>(matrix.layout.columns)
                            : 2 * all / kGroup;
  if (!is_integer(precision.numbers))
    return blocks / 8 + count * (precision.numbers == Numbers::kF32 ? 4 : 2);
  return blocks / 8 + scales + count * bits_per_code(matrix, precision) / 8;
}

}  // namespace linnet::packing
