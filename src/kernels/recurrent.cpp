#include "kernels/recurrent.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/recurrent.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

// Wider than other panels, so that a single row has enough sums in flight.
constexpr int kStateVectors = 4;
constexpr int64_t kStateWidth = kStateVectors * kLanes;
constexpr int kStateRows = kHas32Registers ? 4 : 2;

template <int kRows>
void multiply_tile(const float* states, int64_t depth, const float* panel, float* target,
                   int64_t stride) {
  Vec sums[kRows * kStateVectors];
  LINNET_UNROLL
  for (Vec& sum : sums) sum = zero();
  for (int64_t k = 0; k < depth; ++k, panel += kStateWidth) {
    LINNET_UNROLL
    for (int v = 0; v < kStateVectors; ++v) {
      const Vec weights = load(panel + v * kLanes);
      LINNET_UNROLL
      for (int row = 0; row < kRows; ++row) {
        Vec& sum = sums[row * kStateVectors + v];
        sum = hn::MulAdd(splat(states[row * depth + k]), weights, sum);
      }
    }
  }
  LINNET_UNROLL
  for (int i = 0; i < kRows * kStateVectors; ++i) {
    store(sums[i], target + i / kStateVectors * stride + i % kStateVectors * kLanes);
  }
}

void multiply_states(const StateProduct& product) {
  const int64_t depth = product.depth;
  for (int64_t turn = 0; turn < product.panels; ++turn) {
    const int64_t panel = product.last_panel_first ? product.panels - 1 - turn : turn;
    int64_t row = 0;
    const auto take_rows = [&](auto tile, int64_t count) {
      for (; row + count <= product.rows; row += count) {
        tile(product.states + row * depth, depth, product.weights + panel * depth * kStateWidth,
             product.sums + row * product.sums_stride + panel * kStateWidth, product.sums_stride);
      }
    };
    take_rows(multiply_tile<kStateRows>, kStateRows);
    take_rows(multiply_tile<2>, 2);
    take_rows(multiply_tile<1>, 1);
  }
}

// A vector of an array that has step.size elements for each gate.
HWY_INLINE Vec part(const CellStep& step, const float* array, int64_t gate, int64_t first) {
  return load_some(array + gate * step.size + first, step.size - first);
}

HWY_INLINE Vec gate_sum(const CellStep& step, int64_t gate, int64_t first) {
  return hn::Add(part(step, step.inputs, gate, first), part(step, step.products, gate, first));
}

void step_simple(const CellStep& step) {
  for (int64_t i = 0; i < step.size; i += kLanes) {
    store_some(tanh(gate_sum(step, 0, i)), step.hidden + i, step.size - i);
  }
}

// Two loops, since one would be a chain too long for the processor to overlap with the next.
void step_lstm(const CellStep& step) {
  for (int64_t i = 0; i < step.size; i += kLanes) {
    const Vec admitted = hn::Mul(sigmoid(gate_sum(step, 0, i)), tanh(gate_sum(step, 3, i)));
    store_some(hn::MulAdd(sigmoid(gate_sum(step, 2, i)), part(step, step.memory, 0, i), admitted),
               step.memory + i, step.size - i);
  }
  for (int64_t i = 0; i < step.size; i += kLanes) {
    store_some(hn::Mul(sigmoid(gate_sum(step, 1, i)), tanh(part(step, step.memory, 0, i))),
               step.hidden + i, step.size - i);
  }
}

HWY_INLINE void update_gru(const CellStep& step, int64_t first, Vec candidate_sum) {
  const Vec candidate = tanh(candidate_sum);
  const Vec difference = hn::Sub(part(step, step.hidden, 0, first), candidate);
  store_some(hn::MulAdd(sigmoid(gate_sum(step, 0, first)), difference, candidate),
             step.hidden + first, step.size - first);
}

void step_gru_reset_last(const CellStep& step) {
  for (int64_t i = 0; i < step.size; i += kLanes) {
    const Vec bias = step.bias != nullptr ? part(step, step.bias, 0, i) : zero();
    const Vec recurrent = hn::Add(part(step, step.products, 2, i), bias);
    update_gru(step, i,
               hn::MulAdd(sigmoid(gate_sum(step, 1, i)), recurrent, part(step, step.inputs, 2, i)));
  }
}

void reset_gru(const CellStep& step) {
  for (int64_t i = 0; i < step.size; i += kLanes) {
    store_some(hn::Mul(sigmoid(gate_sum(step, 1, i)), part(step, step.hidden, 0, i)),
               step.memory + i, step.size - i);
  }
}

void step_gru_reset_first(const CellStep& step) {
  for (int64_t i = 0; i < step.size; i += kLanes) update_gru(step, i, gate_sum(step, 2, i));
}

}  // namespace

void add_recurrent(KernelTable& table) {
  table.recurrent = {.panel_width = kStateWidth,
                     .multiply = multiply_states,
                     .simple = step_simple,
                     .lstm = step_lstm,
                     .gru_reset_last = step_gru_reset_last,
                     .gru_reset = reset_gru,
                     .gru_reset_first = step_gru_reset_first};
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
