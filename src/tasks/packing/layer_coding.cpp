#include "tasks/packing/layer_coding.h"

#include <algorithm>
#include <cmath>
#include <exception>

namespace linnet::packing {

using lef::Numbers;

LayerWeights::LayerWeights(const Layer& layer) : layer_(layer) {
  for (const Layer::Part& part : layer.parts) {
    largest_ =
        std::max(largest_, matrices_.emplace_back(part.weights, part.layout).largest_magnitude());
  }
  if (layer.pruning == 0 || !std::isfinite(largest_)) return;
  for (WeightMatrix& matrix : matrices_) {
    matrix.prune(layer.pruning, layer.compensation);
    largest_ = std::max(largest_, matrix.largest_magnitude());
  }
}

Precision LayerWeights::own_precision() const {
  const auto all_are = [&](DType type) {
    return std::ranges::all_of(
        layer_.parts, [&](const Layer::Part& part) { return part.weights.dtype() == type; });
  };
  return {all_are(DType::kF16)    ? Numbers::kF16
          : all_are(DType::kBF16) ? Numbers::kBF16
                                  : Numbers::kF32};
}

bool LayerWeights::suits(const Precision& precision) const {
  const Numbers own = own_precision().numbers;
  const bool is_half = precision.numbers == Numbers::kF16 || precision.numbers == Numbers::kBF16;
  // From one type of 16 bits to the other would lose bits and save none.
  if (is_half && own != Numbers::kF32) return precision.numbers == own;
  return can_hold(precision.numbers, largest_);
}

CodedTensors LayerWeights::code(const Precision& precision,
                                const Compensation& compensation) const {
  const bool is_pruned = !matrices_.front().kept.empty();
  if (!is_pruned && precision.numbers == own_precision().numbers) return {};
  // Factors cost as much as eight columns do.
  constexpr int64_t kFewestColumns = 128;
  const bool has_factors =
      precision.numbers == Numbers::kInt4 &&
      (layer_.role == Layer::Role::kLinear ||
       (layer_.role == Layer::Role::kMatMul && layer_.columns() >= kFewestColumns));
  const std::vector<float> factors =
      has_factors ? equalizing_factors(matrices_) : std::vector<float>();
  const bool is_half = precision.numbers == Numbers::kF16 || precision.numbers == Numbers::kBF16;

  CodedTensors coded;
  for (size_t index = 0; index < matrices_.size(); ++index) {
    const auto& [weights, layout, name] = layer_.parts[index];
    if (is_half && !is_pruned && weights.dtype() == DType::kF32) {
      coded[name] =
          lef::encode(weights.load(), {precision.numbers == Numbers::kF16 ? "f16" : "bf16"});
    } else {
      coded[name] =
          lef::encode_matrix(round_weights(matrices_[index], precision, factors, compensation),
                             weights.dtype(), weights.shape());
    }
  }
  return coded;
}

double LayerWeights::estimate_bytes(const Precision& precision) const {
  double bytes = 0;
  for (const WeightMatrix& matrix : matrices_) bytes += packing::estimate_bytes(matrix, precision);
  return bytes;
}

void for_each_index(ThreadPool& pool, size_t count, const std::function<void(size_t)>& work) {
  std::vector<std::exception_ptr> failures(count);
  pool.for_each(static_cast<int64_t>(count), [&](int64_t index, int /*thread*/) {
    try {
      work(index);
    } catch (...) {
      failures[index] = std::current_exception();
    }
  });
  for (const std::exception_ptr& failure : failures) {
    if (failure) std::rethrow_exception(failure);
  }
}

}  // namespace linnet::packing
