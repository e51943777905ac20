#include "tasks/common/scores.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "base/convert.h"

namespace linnet {

Tensor as_floats(const TensorView& output) {
  if (output.dtype == DType::kF32) return {output, nullptr};
  Tensor floats(DType::kF32, output.shape);
  convert(output.dtype, output.data, 1, DType::kF32, floats.data, floats.elements());
  return floats;
}

bool are_fractions(std::span<const float> values) {
  constexpr size_t kLooks = 4096;
  constexpr float kRounding = 1e-3F;
  const size_t step = values.size() / kLooks | 1U;
  for (size_t index = 0; index < values.size(); index += step) {
    if (values[index] < -kRounding || values[index] > 1 + kRounding) return false;
  }
  return true;
}

bool are_probabilities(std::span<const float> row) {
  constexpr size_t kMany = 16;  // so many logits do not all lie from 0 to 1 by chance
  if (!are_fractions(row)) return false;
  return row.size() >= kMany || std::abs(std::accumulate(row.begin(), row.end(), 0.0) - 1) < 0.005;
}

void softmax(std::span<float> row) {
  const float largest = std::ranges::max(row);
  float sum = 0;
  for (float& value : row) sum += value = std::exp(value - largest);
  for (float& value : row) value /= sum;
}

float sigmoid(float logit) { return 1 / (1 + std::exp(-logit)); }

}  // namespace linnet
