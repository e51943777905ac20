// Brings the operands of a paired product to the same size (pairing.h).
#include <bit>
#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/balancing.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include "kernels/tile-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

// The power of two within a factor of sqrt(2) of `size`, kept well inside float's range.
HWY_INLINE float nearest_power(float size) {
  constexpr uint32_t kExponent = 0x7F800000;
  const float power = std::bit_cast<float>(std::bit_cast<uint32_t>(size * 1.41421356F) & kExponent);
  return std::clamp(power, 0x1p-100F, 0x1p100F);
}

// The sizes of the weights, a vector of columns at a time.
class Balancer {
 public:
  Balancer(float* weights, int64_t panel_stride, int64_t columns, const Balance& balance)
      : weights_(weights), panel_stride_(panel_stride), columns_(columns), balance_(balance) {}

  // Until the end, the factors are those for the weights: the inverses of what is wanted.
  bool run() {
    if (!scale_columns_by_peak()) return false;
    scale_depth();
    if (!scale_columns_evenly()) return false;
    for (int64_t column = 0; column < balance_.stride; column += kLanes) apply(column);
    for (float& factor : std::span(balance_.depth_factors, balance_.depth)) factor = 1 / factor;
    for (float& factor : std::span(balance_.column_factors, balance_.stride)) {
      factor = factor == 0 ? 0 : 1 / factor;
    }
    return true;
  }

 private:
  float* at(int64_t step, int64_t column) const {
    return weights_ + column / kPanelWidth * panel_stride_ + step * kPanelWidth +
           column % kPanelWidth;
  }

  HWY_INLINE Vec scaled(const float* weights, int64_t step, Vec column_factors) const {
    return hn::Mul(hn::Mul(load(weights), column_factors), splat(balance_.depth_factors[step]));
  }

  // False if a weight is not finite, or far larger than any model's.
  bool scale_columns_by_peak() const {
    for (int64_t column = 0; column < balance_.stride; column += kLanes) {
      Vec peak = zero();
      Vec total = zero();
      for (const float* in = at(0, column); in < at(balance_.depth, column); in += kPanelWidth) {
        peak = hn::Max(peak, hn::Abs(load(in)));
        total = hn::Add(total, hn::Abs(load(in)));
      }
      if (!(sum_of_lanes(total) < 0x1p40F)) return false;
      store(peak, balance_.column_factors + column);
    }
    for (float& factor : std::span(balance_.column_factors, balance_.stride)) {
      factor = factor == 0 ? 0 : 1 / std::max(nearest_power(factor), 0x1p-80F);
    }
    return true;
  }

  void scale_depth() const {
    // A band of depth at a time, whose sums stay in registers while the panels go by.
    for (int64_t first = 0; first < balance_.depth; first += kBlock) {
      const int64_t count = std::min(kBlock, balance_.depth - first);
      Vec squares[kBlock];
      for (Vec& sum : squares) sum = zero();
      for (int64_t column = 0; column < balance_.stride; column += kLanes) {
        const Vec factors = load(balance_.column_factors + column);
        const float* in = at(first, column);
        for (int64_t i = 0; i < count; ++i, in += kPanelWidth) {
          const Vec y = hn::Mul(load(in), factors);
          squares[i] = hn::MulAdd(y, y, squares[i]);
        }
      }
      for (int64_t i = 0; i < count; ++i) {
        const float size = std::sqrt(sum_of_lanes(squares[i]) / static_cast<float>(columns_));
        const auto step = static_cast<uint32_t>(first + i);
        const float sign = std::popcount(step * 0x9E3779B9U) % 2 == 0 ? 1 : -1;
        balance_.depth_factors[step] = sign / std::max(nearest_power(size), 0x1p-40F);
      }
    }
  }

  // False unless the weights are dense and alike. An output that takes only some of its inputs, as
  // in a bank of filters, may be far smaller than the rounding error of the others.
  bool scale_columns_evenly() const {
    const auto depth = static_cast<float>(balance_.depth);
    double evenness = 0;  // the mean size over the root mean square: 0.8 for a normal distribution
    double zeros = 0;
    int64_t live = 0;
    for (int64_t column = 0; column < balance_.stride; column += kLanes) {
      Vec sums[3] = {zero(), zero(), zero()};
      const Vec factors = load(balance_.column_factors + column);
      const float* in = at(0, column);
      for (int64_t step = 0; step < balance_.depth; ++step, in += kPanelWidth) {
        const Vec y = scaled(in, step, factors);
        sums[0] = hn::MulAdd(y, y, sums[0]);
        sums[1] = hn::Add(sums[1], hn::Abs(y));
        sums[2] = hn::Add(sums[2], hn::IfThenElseZero(hn::Eq(load(in), zero()), splat(1)));
      }
      std::array<std::array<float, kLanes>, 3> lanes;
      for (int i = 0; i < 3; ++i) store(sums[i], lanes[i].data());
      for (int64_t lane = 0; lane < kLanes; ++lane) {
        if (lanes[0][lane] == 0) continue;
        const float size = std::sqrt(lanes[0][lane] / depth);
        balance_.column_factors[column + lane] /= std::max(nearest_power(size), 0x1p-20F);
        evenness += lanes[1][lane] / depth / size;
        zeros += lanes[2][lane] / depth;
        ++live;
      }
    }
    return evenness > 0.5 * static_cast<double>(live) && zeros < 0.25 * static_cast<double>(live);
  }

  void apply(int64_t column) const {
    const Vec factors = load(balance_.column_factors + column);
    float* weights = at(0, column);
    float* terms = balance_.column_terms + column;
    for (int64_t first = 0; first < balance_.depth;
         first += balance_.slice, terms += balance_.stride) {
      const int64_t end = std::min(first + balance_.slice, balance_.depth);
      for (int64_t step = first; step < end; ++step) {
        store(scaled(weights + step * kPanelWidth, step, factors), weights + step * kPanelWidth);
      }
      Vec term = zero();
      for (int64_t block = first; block + kPairBlock <= end; block += kPairBlock) {
        for (int64_t step = block; step < block + kLanes; ++step) {
          term = hn::NegMulAdd(load(weights + step * kPanelWidth),
                               load(weights + (step + kLanes) * kPanelWidth), term);
        }
      }
      store(term, terms);
    }
  }

  float* weights_;
  int64_t panel_stride_;
  int64_t columns_;
  const Balance& balance_;
};

bool balance_weights(float* weights, int64_t panel_stride, int64_t columns,
                     const Balance& balance) {
  return Balancer(weights, panel_stride, columns, balance).run();
}

// Copies the steps `depth` of a row that is made of runs.
void gather_runs(const RowProduct& product, const float* row, Range depth, float* out) {
  int64_t run = depth.begin / product.run_length;
  int64_t skipped = depth.begin % product.run_length;
  for (int64_t left = depth.size(); left > 0; ++run, skipped = 0) {
    const float* in = row + product.runs[run] + skipped;
    const int64_t count = std::min(product.run_length - skipped, left);
    if (count < kLanes) {
      std::copy_n(in, count, out);
    } else {
      for (int64_t i = 0; i < count - kLanes; i += kLanes) store(load(in + i), out + i);
      store(load(in + count - kLanes), out + count - kLanes);
    }
    out += count;
    left -= count;
  }
}

// Calls visit(vector number in its block, step, staged address) for the vectors of a staged row.
template <typename Visitor>
HWY_INLINE void along_staged_row(float* out, int64_t depth, const Visitor& visit) {
  for (int64_t first = 0; first < depth; first += kPairBlock, out += kPairedRows * kPairBlock) {
    LINNET_UNROLL
    for (int i = 0; i < kPairBlock / kLanes; ++i) visit(i, first + i * kLanes, out + i * kLanes);
  }
}

// Gives the row's root mean square, or its peak where squares would leave float's range.
HWY_INLINE float stage_row(const float* in, const float* factors, int64_t depth, float* out) {
  Vec squares[4] = {zero(), zero(), zero(), zero()};
  along_staged_row(out, depth, [&](int i, int64_t step, float* target) HWY_ATTR {
    const Vec x =
        hn::Mul(load_some(in + step, depth - step), load_some(factors + step, depth - step));
    squares[i] = hn::MulAdd(x, x, squares[i]);
    store(x, target);
  });
  const float total =
      sum_of_lanes(hn::Add(hn::Add(squares[0], squares[1]), hn::Add(squares[2], squares[3])));
  if (HWY_LIKELY(total > 0x1p-80F && total < 0x1p120F))
    return std::sqrt(total / static_cast<float>(depth));
  if (std::isnan(total)) return total;
  Vec peak = zero();
  along_staged_row(
      out, depth, [&](int, int64_t, float* x) HWY_ATTR { peak = hn::Max(peak, hn::Abs(load(x))); });
  return hn::GetLane(hn::MaxOfLanes(kFloats, peak));
}

// Gives minus the sum of the pairs' products.
HWY_INLINE float scale_row(float* out, int64_t depth, float factor) {
  Vec term = zero();
  Vec previous = zero();
  along_staged_row(out, depth, [&](int i, int64_t step, float* at) HWY_ATTR {
    const Vec x = hn::Mul(load(at), splat(factor));
    store(x, at);
    if (i == 1 && step - kLanes + kPairBlock <= depth) term = hn::NegMulAdd(previous, x, term);
    previous = x;
  });
  return sum_of_lanes(term);
}

// Some rows from `first` on, which make one tile.
void stage_tile(const RowProduct& product, int64_t first, int64_t count, const Balance& balance,
                Range depth, const PairedRows& staged) {
  const int64_t tile_size = kPairedRows * round_up(depth.size(), kPairBlock);
  const bool is_dense = product.runs.size() == 1;
  std::array<std::array<float, kMaxPairedSlice>, kPairedRows> gathered;

  float* tile = staged.elements + first / kPairedRows * tile_size;
  // Each loop goes over the whole tile, so that one row's sums overlap the next row's loads.
  for (int64_t i = 0; i < count && !is_dense; ++i) {
    gather_runs(product, product.rows[first + i], depth, gathered[i].data());
  }
  for (int64_t i = 0; i < count; ++i) {
    const float* in =
        is_dense ? product.rows[first + i] + product.runs[0] + depth.begin : gathered[i].data();
    const float size =
        stage_row(in, balance.depth_factors + depth.begin, depth.size(), tile + i * kPairBlock);
    staged.factors[first + i] = size == 0 ? 0 : nearest_power(size);
  }
  for (int64_t i = 0; i < count; ++i) {
    const float size = staged.factors[first + i];
    staged.terms[first + i] =
        scale_row(tile + i * kPairBlock, depth.size(), size == 0 ? 0 : 1 / size);
  }
}

void stage_paired(const RowProduct& product, int64_t rows, const Balance& balance, Range depth,
                  float* staged) {
  for (int64_t first = 0; first < rows; first += kPairedRows) {
    float* memory = staged;
    for (int64_t step = depth.begin; step < depth.end; step += balance.slice) {
      stage_tile(product, first, std::min<int64_t>(kPairedRows, rows - first), balance,
                 {step, std::min(step + balance.slice, depth.end)}, PairedRows(memory, rows));
      memory += PairedRows::size(rows, balance.slice);
    }
  }
}

void stage_balanced(const RowProduct& product, int64_t rows, const Balance& balance,
                    float* staged) {
  for (int64_t row = 0; row < rows; ++row, staged += balance.depth) {
    const float* in = product.rows[row] + product.runs[0];
    if (product.runs.size() > 1) {
      gather_runs(product, product.rows[row], {0, balance.depth}, staged);
      in = staged;
    }
    for (int64_t step = 0; step < balance.depth; step += kLanes) {
      const int64_t count = balance.depth - step;
      store_some(
          hn::Mul(load_some(in + step, count), load_some(balance.depth_factors + step, count)),
          staged + step, count);
    }
  }
}

}  // namespace

void add_balancing(KernelTable& table) {
  if (table.multiply_paired != nullptr) {
    table.balance_weights = balance_weights;
    table.stage_paired = stage_paired;
    table.stage_balanced = stage_balanced;
  }
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
