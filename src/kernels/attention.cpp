// Attention with an online softmax, a block of keys at a time.
//
// Each lane of a vector is a query. Scores are then [key][query]: the softmax needs no sums across
// lanes, its weights are already the right operand of the second product, and keys and values are
// read where they lie.
#include <cmath>
#include <limits>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/attention.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include "kernels/math-inl.h"
#include "kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

// out[row][query] = out * carried[query] + the sum of left[row][step] * right[step][query].
struct PanelProduct {
  Matrix left;
  const float* right = nullptr;
  int64_t steps = 0;
  const float* carried = nullptr;  // null: `out` starts from nothing
  float* out = nullptr;
};

template <int kRows, int kVectors>
struct PanelTile {
  static HWY_NOINLINE void run(const PanelProduct& product, int64_t first_row) {
    float* out = product.out + first_row * kPanelWidth;
    Tile<kRows, kVectors> tile;
    if (product.carried == nullptr) {
      tile.clear();
    } else {
      tile.each([&](Vec& sum, int row, int column) HWY_ATTR {
        sum = hn::Mul(load(out + row * kPanelWidth + column), load(product.carried + column));
      });
    }
    const float* left[kRows];
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      left[row] = product.left.data + (first_row + row) * product.left.row_stride;
    }
    const int64_t stride = product.left.column_stride;
    const float* right = product.right;
    const float* end = right + product.steps * kPanelWidth;
    for (int64_t at = 0; right < end; right += kPanelWidth, at += stride) {
      tile.add_products([&](int row) { return left[row][at]; }, right);
    }
    tile.store_to(out);
  }
};

void multiply(const PanelProduct& product, int64_t rows, int64_t columns) {
  const Heights heights(rows, kPointerRows);
  for (int64_t tile = 0; tile < heights.count; ++tile) {
    TileRoutines<PanelTile, kPointerRows>::get(heights.of(tile), columns)(product,
                                                                          heights.before(tile));
  }
}

class PanelRun {
 public:
  PanelRun(const AttentionPanel& panel, float* scratch)
      : panel_(panel),
        queries_(scratch),
        sums_(queries_ + panel.depth * kPanelWidth),
        scores_(sums_ + panel.width * kPanelWidth),
        mask_(scores_ + kKeyBlock * kPanelWidth) {
    peaks_.fill(-kInfinity);
  }

  void run() {
    stage_queries();
    const Range seen = Range{0, panel_.length}.intersect(
        {panel_.window.begin, panel_.window.end + panel_.count - 1});
    for (int64_t block = seen.begin / kKeyBlock; block * kKeyBlock < seen.end; ++block) {
      const Range keys = seen.intersect({block * kKeyBlock, (block + 1) * kKeyBlock});
      const MaskEffect effect =
          panel_.mask.data != nullptr ? panel_.effects[block] : MaskEffect::kNone;
      // What the mask lets through may lie outside the window, so only then does it hide for sure.
      if (keys.empty() || (effect == MaskEffect::kHidesAll && sees_all({0, panel_.length})))
        continue;
      add_block(keys, effect != MaskEffect::kNone);
    }
    finish();
  }

 private:
  bool sees_all(Range keys) const {
    return panel_.window.begin + panel_.count - 1 <= keys.begin && keys.end <= panel_.window.end;
  }

  // The lanes without a query hold zeros.
  void transpose_in(Matrix matrix, int64_t columns, float* target) const {
    if (panel_.count % kLanes != 0) std::fill_n(target, columns * kPanelWidth, 0.0F);
    copy_matrix(matrix.data, matrix.column_stride, matrix.row_stride, columns, panel_.count, target,
                kPanelWidth);
  }

  void stage_queries() const {
    transpose_in(panel_.queries, panel_.depth, queries_);
    for (int64_t lane = 0; lane < panel_.count; lane += kLanes) {
      for (float* at = queries_ + lane; at < sums_; at += kPanelWidth) {
        store(hn::Mul(load(at), splat(panel_.scale)), at);
      }
    }
  }

  void apply_mask(Range keys) const {
    Matrix mask = panel_.mask;
    mask.data += keys.begin * mask.column_stride;
    transpose_in(mask, keys.size(), mask_);
    for (int64_t lane = 0; lane < panel_.count; lane += kLanes) {
      for (int64_t at = lane; at < keys.size() * kPanelWidth; at += kPanelWidth) {
        const Vec bias = load(mask_ + at);
        const Vec score = hn::IfThenZeroElse(hn::Le(bias, splat(kHidingMask)), load(scores_ + at));
        store(hn::Add(score, bias), scores_ + at);
      }
    }
  }

  void apply_window(Range keys) const {
    for (int64_t key = keys.begin; key < keys.end; ++key) {
      const Vec first = splat(static_cast<float>(key - panel_.window.end + 1));
      const Vec last = splat(static_cast<float>(key - panel_.window.begin));
      for (int64_t lane = 0; lane < panel_.count; lane += kLanes) {
        const Vec query = hn::Iota(kFloats, static_cast<float>(lane));
        float* at = scores_ + (key - keys.begin) * kPanelWidth + lane;
        const auto sees = hn::And(hn::Ge(query, first), hn::Le(query, last));
        store(hn::IfThenElse(sees, load(at), splat(-kInfinity)), at);
      }
    }
  }

  // Turns the scores into weights relative to the highest so far.
  HWY_INLINE void weigh(int64_t keys, int64_t lane) {
    float* first = scores_ + lane;
    const float* end = first + keys * kPanelWidth;
    const Vec before = load(&peaks_[lane]);
    Vec peak = before;
    Vec other_peak = load(end - kPanelWidth);
    for (const float* at = first; at + kPanelWidth < end; at += 2 * kPanelWidth) {
      peak = hn::Max(load(at), peak);
      other_peak = hn::Max(load(at + kPanelWidth), other_peak);
    }
    peak = hn::Max(peak, other_peak);
    const Vec shift = hn::IfThenZeroElse(hn::Eq(peak, splat(-kInfinity)), peak);
    Vec total = zero();
    for (float* at = first; at < end; at += kPanelWidth) {
      const Vec weight = exp_of_negative(hn::Sub(load(at), shift));
      total = hn::Add(total, weight);
      store(weight, at);
    }
    const Vec carried = exp_of_negative(hn::Sub(before, shift));
    store(peak, &peaks_[lane]);
    store(carried, &carried_[lane]);
    store(hn::MulAdd(load(&totals_[lane]), carried, total), &totals_[lane]);
  }

  void add_block(Range keys, bool masked) {
    Matrix left = panel_.keys;
    left.data += keys.begin * left.row_stride;
    multiply({left, queries_, panel_.depth, nullptr, scores_}, keys.size(), panel_.count);
    if (masked) apply_mask(keys);
    if (!sees_all(keys)) apply_window(keys);
    for (int64_t lane = 0; lane < panel_.count; lane += kLanes) weigh(keys.size(), lane);

    const Matrix& values = panel_.values;
    left = {values.data + keys.begin * values.row_stride, values.column_stride, values.row_stride};
    multiply({left, scores_, keys.size(), started_ ? carried_.data() : nullptr, sums_},
             panel_.width, panel_.count);
    started_ = true;
  }

  void finish() const {
    if (!started_) std::fill(sums_, scores_, 0.0F);
    for (int64_t lane = 0; lane < panel_.count; lane += kLanes) {
      const Vec total = load(&totals_[lane]);
      Vec scale = hn::Div(splat(1), total);
      if (panel_.zero_masked_rows || panel_.length == 0)
        scale = hn::IfThenZeroElse(hn::Eq(total, zero()), scale);
      for (float* at = sums_ + lane; at < scores_; at += kPanelWidth) {
        store(hn::Mul(load(at), scale), at);
      }
    }
    copy_matrix(sums_, 1, kPanelWidth, panel_.count, panel_.width, panel_.output,
                panel_.output_stride);
  }

  const AttentionPanel& panel_;
  float* queries_;  // [depth][query], as are the others
  float* sums_;
  float* scores_;
  float* mask_;
  std::array<float, kPanelWidth> peaks_;
  std::array<float, kPanelWidth> totals_ = {};
  std::array<float, kPanelWidth> carried_ = {};  // what the sums so far shrink by
  bool started_ = false;
};

void attend(const AttentionPanel& panel, float* scratch) { PanelRun(panel, scratch).run(); }

// Whether `test`, which takes a vector, holds for all of `count` elements.
template <typename Test>
HWY_INLINE bool holds_for_all(const float* data, int64_t count, const Test& test) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    if (!hn::AllTrue(kFloats, test(load(data + i)))) return false;
  }
  for (; i < count; ++i) {
    if (!hn::AllTrue(kFloats, test(splat(data[i])))) return false;
  }
  return true;
}

float highest(const float* data, int64_t count) {
  Vec peak = splat(-kInfinity);
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) peak = hn::Max(load(data + i), peak);
  for (; i < count; ++i) peak = hn::Max(splat(data[i]), peak);
  return hn::GetLane(hn::MaxOfLanes(kFloats, peak));
}

void survey_mask(Matrix mask, int64_t queries, int64_t length, MaskEffect* effects) {
  // No score can make up for being this far below another key's mask.
  constexpr float kHopeless = 1e20F;
  const int64_t blocks = ceil_div(length, kKeyBlock);
  std::fill_n(effects, blocks, MaskEffect::kSome);
  if (mask.column_stride != 1) return;
  for (int64_t query = 0; query < (mask.row_stride == 0 ? 1 : queries); ++query) {
    const float* row = mask.data + query * mask.row_stride;
    const Vec limit = splat(highest(row, length) - kHopeless);
    for (int64_t block = 0; block < blocks; ++block) {
      const float* first = row + block * kKeyBlock;
      const int64_t count = std::min(kKeyBlock, length - block * kKeyBlock);
      MaskEffect effect = MaskEffect::kSome;
      if (holds_for_all(first, count, [](Vec x) HWY_ATTR { return hn::Eq(x, zero()); })) {
        effect = MaskEffect::kNone;
      } else if (holds_for_all(first, count, [&](Vec x) HWY_ATTR { return hn::Lt(x, limit); })) {
        effect = MaskEffect::kHidesAll;
      }
      effects[block] = query == 0 || effects[block] == effect ? effect : MaskEffect::kSome;
    }
  }
}

}  // namespace

void add_attention(KernelTable& table) {
  table.attend = attend;
  table.survey_mask = survey_mask;
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
