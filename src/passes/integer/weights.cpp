#include "passes/integer/weights.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "base/convert.h"
#include "base/strided.h"
#include "passes/rewriting.h"

namespace linnet::passes {
namespace {

bool is_integer_product(const Node& node) {
  return node.is("ConvInteger") || node.is("MatMulInteger");
}

bool is_matrix_product(const Node& node) { return node.is("MatMul") || node.is("MatMulInteger"); }

// The weights are Transpose(*source, permutation), with the output channels first.
struct Origin {
  Value* source;
  Permutation permutation;
};

Origin origin_of(const Node& node) {
  Origin origin = {node.inputs[1], Permutation(node.inputs[1]->rank())};
  std::iota(origin.permutation.begin(), origin.permutation.end(), 0);
  if (is_matrix_product(node)) std::ranges::reverse(origin.permutation);
  while (const Node* transpose = produced_by(origin.source, "Transpose")) {
    const Permutation inner = transpose->attributes.integers("perm");
    for (int64_t& axis : origin.permutation) axis = inner[axis];
    origin.source = transpose->inputs[0];
  }
  return origin;
}

// A scale or a zero point for each channel.
std::vector<float> for_each_channel(const Value& parameter, int64_t channels) {
  const Tensor stored = parameter.constant->load();
  std::vector<float> numbers(channels);
  convert(stored.dtype, stored.data, stored.elements() > 1 ? 1 : 0, DType::kF32, numbers.data(),
          channels);
  return numbers;
}

Tensor permuted(const Tensor& tensor, const Permutation& permutation) {
  if (std::ranges::is_sorted(permutation)) return tensor;
  Shape shape;
  Shape strides;
  for (const int64_t axis : permutation) {
    shape.push_back(tensor.shape[axis]);
    strides.push_back(tensor.shape.strides()[axis]);
  }
  Tensor result(tensor.dtype, shape);
  copy_strided(size_of(tensor.dtype), shape, tensor.data, strides, result.data, shape.strides());
  return result;
}

// Nothing unless each is whole, and within the span of a byte.
std::optional<Tensor> centred(const Tensor& codes, const std::vector<float>& zeros) {
  const int64_t depth = codes.elements() / std::ssize(zeros);
  Tensor words(DType::kI16, codes.shape);
  std::vector<float> row(depth);
  auto* target = words.as<int16_t>();
  bool fits_bytes = true;
  for (size_t channel = 0; channel < zeros.size(); ++channel) {
    convert(codes.dtype, codes.bytes() + channel * depth * size_of(codes.dtype), 1, DType::kF32,
            row.data(), depth);
    for (const float code : row) {
      const float number = code - zeros[channel];
      if (!(std::abs(number) <= 255)) return std::nullopt;
      const auto whole = static_cast<int16_t>(number);
      if (static_cast<float>(whole) != number) return std::nullopt;
      fits_bytes &= whole >= -128 && whole <= 127;
      *target++ = whole;
    }
  }
  if (!fits_bytes) return words;
  Tensor bytes(DType::kI8, codes.shape);
  std::ranges::copy(words.span<int16_t>(), bytes.as<int8_t>());
  return bytes;
}

}  // namespace

bool has_integer_weights(const Node& node) {
  if (!is_integer_product(node) && !node.is("Conv") && !node.is("MatMul")) return false;
  const size_t rank = node.inputs[1]->rank();
  if (is_matrix_product(node) ? rank != 2 : rank > 4) return false;
  if (product(node.inputs[1]->shape) == 0) return false;
  const Value* source = origin_of(node).source;
  if (is_integer_product(node)) return source->constant.has_value();
  const Node* dequantize = produced_by(source, "DequantizeLinear");
  return dequantize != nullptr && dequantize->attributes.has("keeps_codes");
}

std::optional<IntegerWeights> integer_weights_of(const Node& node) {
  auto [codes, permutation] = origin_of(node);
  const int64_t channels = codes->shape[permutation[0]].evaluate({});
  IntegerWeights weights = {.scales = std::vector<float>(channels, 1)};
  std::vector<float> zeros(channels);
  if (const Node* dequantize = codes->producer) {
    if (dequantize->attributes.integer("axis", permutation[0]) != permutation[0]) {
      return std::nullopt;
    }
    codes = dequantize->inputs[0];
    weights.scales = for_each_channel(*dequantize->inputs[1], channels);
    if (dequantize->has_input(2)) zeros = for_each_channel(*dequantize->inputs[2], channels);
  }
  if (codes->dtype == DType::kI8 && std::ranges::count(zeros, 0) == channels) {
    if (std::ranges::is_sorted(permutation)) {
      weights.stored = codes;
    } else {
      weights.centred = permuted(codes->constant->load(), permutation);
    }
  } else {
    std::optional<Tensor> numbers = centred(permuted(codes->constant->load(), permutation), zeros);
    if (!numbers) return std::nullopt;
    weights.centred = std::move(*numbers);
  }
  const int64_t largest =
      weights.stored == nullptr && weights.centred.dtype == DType::kI16 ? 255 : 128;
  weights.largest_sum = codes->constant->shape().elements() / channels * 255 * largest;
  if (weights.largest_sum > std::numeric_limits<int32_t>::max()) return std::nullopt;
  return weights;
}

}  // namespace linnet::passes
