// One step of a recurrent layer: a product with very few rows, and then the gates.
#pragma once

#include <cstdint>

namespace linnet::kernels {

// sums = states * weights, for states that are [rows][depth].
struct StateProduct {
  const float* states = nullptr;
  int64_t rows = 0;
  int64_t depth = 0;
  const float* weights = nullptr;  // [panel][depth][RecurrentKernels::panel_width]
  int64_t panels = 0;
  // Taking turns in direction starts each step with the weights that are still in the cache.
  bool last_panel_first = false;
  float* sums = nullptr;  // whole panels are written
  int64_t sums_stride = 0;
};

// One item of a batch. Each gate takes `size` elements, in ONNX's order.
struct CellStep {
  int64_t size = 0;
  const float* inputs = nullptr;    // projected, with their biases
  const float* products = nullptr;  // of the hidden state
  const float* bias = nullptr;      // for gru_reset_last, or null: added before the reset
  float* hidden = nullptr;
  float* memory = nullptr;  // an LSTM's cell state, or what gru_reset writes
};

// With the usual activations: sigmoid for gates, and tanh otherwise.
struct RecurrentKernels {
  int64_t panel_width = 0;
  void (*multiply)(const StateProduct& product) = nullptr;

  void (*simple)(const CellStep& step) = nullptr;
  void (*lstm)(const CellStep& step) = nullptr;
  void (*gru_reset_last)(const CellStep& step) = nullptr;
  // In two parts: the last gate's product is that of the state after gru_reset.
  void (*gru_reset)(const CellStep& step) = nullptr;
  void (*gru_reset_first)(const CellStep& step) = nullptr;
};

}  // namespace linnet::kernels
