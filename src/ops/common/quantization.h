// Pieces for the expansions of quantised operators.
#pragma once

#include <cstddef>
#include <cstdint>

#include "ops/common/expr.h"

namespace linnet::ops {

// Real numbers are (code - zero_point) * scale.
struct Quantization {
  Value* scale = nullptr;
  Value* zero_point = nullptr;  // null for 0; otherwise of the scale's shape

  // A scale with one element is for the whole tensor. Otherwise, with no block size, it is a list
  // along `axis`; and with one, it has the tensor's shape, but for one entry per block of `axis`.
  int64_t axis = 0;
  int64_t block_size = 0;
};

// One scale for a whole tensor, in input `first`, and its optional zero point in the next.
Quantization per_tensor(Builder& builder, const SourceNode& source, size_t first);

Value* quantize(Builder& builder, Value* reals, const Quantization& quantization, DType to);
Value* dequantize(Builder& builder, Value* codes, const Quantization& quantization,
                  DType to = DType::kF32);

// The uint8 quantization that covers a float32 tensor's range in each run.
Quantization dynamic_quantization(Builder& builder, Value* reals);

// One number in the shape of another parameter, and constant if that is, however large.
Value* filled_like(Builder& builder, const Value& parameter, DType dtype, double number);

// As Builder::add, but it folds constants even if the result is larger, so that weights are decoded
// once and not in each run. The caller has checked the inputs, and states the result's type and
// shape.
Value* add_decoder(Builder& builder, std::string_view op, const Values& inputs,
                   const Attributes& attributes, DType dtype, const Dims& shape);

}  // namespace linnet::ops
