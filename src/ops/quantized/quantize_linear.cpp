// Between real numbers and their codes. Canonical nodes have `output_dtype`, and QuantizeLinear
// has `precision`. Their scale and zero point are scalars, or else the node has `axis` and
// `block_size`, as in Quantization. A DequantizeLinear with `keeps_codes` is not folded, although
// its inputs are constant: they are weights that an integer layer may want as they are.
#include <algorithm>
#include <array>
#include <cmath>

#include "base/integer_range.h"
#include "ops/common/elements.h"
#include "ops/common/narrowing.h"
#include "ops/common/quantization.h"

namespace linnet::ops {
namespace {

bool is_code_type(DType dtype) {
  return (is_integer(dtype) && size_of(dtype) <= 2) ||
         (is_narrow(dtype) && dtype != DType::kF8E8M0);
}

DType type_or(const Attributes& attributes, std::string_view name, DType fallback) {
  return attributes.integer(name, 0) != 0 ? type_attribute(attributes, name) : fallback;
}

// Settles which elements share a scale.
Value* add_canonical(Builder& builder, const SourceNode& source, std::string_view op,
                     Attributes attributes) {
  Values inputs = {required_input(source, 0), required_input(source, 1)};
  if (Value* zero_point = optional_input(source, 2)) inputs.push_back(zero_point);
  const int64_t block_size = source.attributes.integer("block_size", 0);
  if (block_size < 0 || block_size > kMaxElements) {
    fail(ErrorCode::kModel, "'block_size' must be from 0 to 2^40, not {}", block_size);
  }
  const Dims& sizes = inputs[1]->shape;
  const bool has_no_axis = source.attributes.integer("axis", 1) >= std::ssize(inputs[0]->shape);
  // A list of unknown length may turn out to hold the one scale of the whole tensor.
  if (product(sizes) == 1 || (has_no_axis && !product(sizes).is_constant())) {
    for (Value*& parameter : std::span(inputs).subspan(1)) {
      parameter = as_scalar(builder, parameter, "the scale and its zero point each");
    }
  } else {
    attributes.set("axis", axis_attribute(source, 1, inputs[0]->rank()));
    attributes.set("block_size", block_size);
  }
  return builder.add(op, std::move(inputs), std::move(attributes));
}

Values expand_quantize(Builder& builder, const SourceNode& source) {
  const Attributes& given = source.attributes;
  const Value* zero_point = optional_input(source, 2);
  const DType to =
      type_or(given, "output_dtype", zero_point != nullptr ? zero_point->dtype : DType::kU8);
  DType precision = required_input(source, 1)->dtype;
  if (!is_float(precision)) precision = is_integer(precision) ? DType::kF64 : DType::kF32;
  return {add_canonical(builder, source, "QuantizeLinear",
                        {{"output_dtype", onnx_code(to)},
                         {"precision", onnx_code(type_or(given, "precision", precision))},
                         {"saturate", given.integer("saturate", 1)}})};
}

bool has_byte_weights(const Values& inputs, const Attributes& attributes) {
  const Value& codes = *inputs[0];
  const auto is_fixed = [](const Value* input) { return input == nullptr || input->constant; };
  return (codes.dtype == DType::kI8 || codes.dtype == DType::kU8) && codes.rank() >= 2 &&
         attributes.integer("block_size", 0) == 0 && std::ranges::all_of(inputs, is_fixed);
}

Values expand_dequantize(Builder& builder, const SourceNode& source) {
  const DType to = type_or(source.attributes, "output_dtype", required_input(source, 1)->dtype);
  required_input(source, 0);
  Attributes attributes = {{"output_dtype", onnx_code(to)}};
  if (to == DType::kF32 && source.attributes.integer("keeps_codes", 1) != 0 &&
      has_byte_weights(source.inputs, source.attributes)) {
    attributes.set("keeps_codes", int64_t{1});
  }
  return {add_canonical(builder, source, "DequantizeLinear", std::move(attributes))};
}

void check_scale_shape(ShapeRule& rule) {
  const Dims& data = rule.input(0).shape;
  const Dims& scale = rule.input(1).shape;
  if (!rule.attributes().has("axis")) {
    return rule.require_equal(product(scale), 1, "a scale with no axis must have one element");
  }
  const size_t axis = canonical_axis(rule.attributes().integer("axis"), data.size());
  const int64_t block_size = rule.attributes().integer("block_size");
  if (block_size < 0 || block_size > kMaxElements) {
    fail(ErrorCode::kModel, "'block_size' is out of range: {}", block_size);
  }
  const size_t rank = block_size == 0 ? 1 : data.size();
  if (scale.size() != rank) {
    fail(ErrorCode::kModel, "the scale must have one element or rank {}, not rank {}", rank,
         scale.size());
  }
  if (block_size == 0) {
    rule.require_one_or_equal(scale[0], data[axis], "the scale does not match the input's axis");
    return;
  }
  for (size_t i = 0; i < rank; ++i) {
    rule.require_equal(scale[i], i == axis ? ceil_div(data[i], block_size) : data[i],
                       "the scale does not have one element for each block");
  }
}

void check_parameters(ShapeRule& rule, DType code_type) {
  const Value& scale = rule.input(1);
  if (scale.dtype != DType::kI32) input_type(rule, 1, Types::kAllFloats);
  check_scale_shape(rule);
  if (!rule.has_input(2)) return;
  const Value& zero_point = rule.input(2);
  if (zero_point.dtype != code_type) {
    fail(ErrorCode::kModel, "the zero point is {}, but the quantised tensor is {}",
         name_of(zero_point.dtype), name_of(code_type));
  }
  constexpr std::string_view kMessage = "the zero point does not have the scale's shape";
  rule.require_equal(std::ssize(zero_point.shape), std::ssize(scale.shape), kMessage);
  for (size_t axis = 0; axis < scale.rank(); ++axis) {
    rule.require_equal(zero_point.shape[axis], scale.shape[axis], kMessage);
  }
}

DType float_attribute(const Attributes& attributes, std::string_view name) {
  const DType dtype = type_attribute(attributes, name);
  if (!is_float(dtype)) {
    fail(ErrorCode::kModel, "'{}' must be a floating-point type of 16 bits or more, not {}", name,
         name_of(dtype));
  }
  return dtype;
}

void infer_quantize(ShapeRule& rule) {
  if (rule.input(0).dtype != DType::kI32) input_type(rule, 0, Types::kFloats);
  float_attribute(rule.attributes(), "precision");
  const DType to = type_attribute(rule.attributes(), "output_dtype");
  if (!is_code_type(to)) fail(ErrorCode::kModel, "it cannot quantise to {}", name_of(to));
  check_parameters(rule, to);
  rule.set_output(0, to, rule.input(0).shape);
}

void infer_dequantize(ShapeRule& rule) {
  const DType from = rule.input(0).dtype;
  if (!is_code_type(from) && from != DType::kI32) {
    fail(ErrorCode::kModel, "it cannot dequantise {}", name_of(from));
  }
  check_parameters(rule, from);
  if (rule.attributes().has("keeps_codes") &&
      !has_byte_weights(rule.node().inputs, rule.attributes())) {
    fail(ErrorCode::kModel, "'keeps_codes' needs constant 8-bit weights");
  }
  rule.set_output(0, float_attribute(rule.attributes(), "output_dtype"), rule.input(0).shape);
}

// Replaces each x of `values` by function(x, scale, zero_point), in loops that vectorise.
template <typename Real, typename Function>
void map_with_parameters(const Call& call, Real* values, const Real* scales, Function function) {
  std::span<Real> zero_points;
  if (call.has_input(2)) {
    zero_points = load<Real>(call, call.input(2));
  } else {
    zero_points = call.scratch.make<Real>(call.input(1).elements());
  }
  const auto map_alike = [&](int64_t count, int64_t parameter) {
    const Real scale = scales[parameter];
    const Real zero_point = zero_points[parameter];
    for (int64_t i = 0; i < count; ++i) values[i] = function(values[i], scale, zero_point);
    values += count;
  };
  const auto map_each = [&](int64_t count, int64_t first) {
    for (int64_t i = 0; i < count; ++i) {
      values[i] = function(values[i], scales[first + i], zero_points[first + i]);
    }
    values += count;
  };
  if (call.input(1).elements() == 1) return map_alike(call.input(0).elements(), 0);

  const int64_t block = call.attributes.integer("block_size");
  const auto [outer, length, inner] =
      AroundAxis(call.input(0).shape, call.attributes.integer("axis"));
  const int64_t blocks = block == 0 ? 0 : (length + block - 1) / block;
  for (int64_t row = 0; row < outer; ++row) {
    if (block == 0 && inner == 1) {
      map_each(length, 0);
    } else if (block == 0) {
      for (int64_t i = 0; i < length; ++i) map_alike(inner, i);
    } else if (inner == 1) {
      for (int64_t b = 0; b < blocks; ++b) {
        map_alike(std::min(block, length - b * block), row * blocks + b);
      }
    } else {
      for (int64_t i = 0; i < length; ++i) map_each(inner, (row * blocks + i / block) * inner);
    }
  }
}

void round_to(const Call& call, DType dtype, std::span<double> values) {
  const TensorView rounded = scratch_tensor(call, dtype, {std::ssize(values)});
  store(values, rounded);
  convert(dtype, rounded.data, 1, DType::kF64, values.data(), std::ssize(values));
}

void run_quantize(const Call& call) {
  const DType precision = type_attribute(call.attributes, "precision");
  const std::span<double> values = load<double>(call, call.input(0));
  const std::span<double> scales = load<double>(call, call.input(1));
  round_to(call, precision, values);
  round_to(call, precision, scales);
  map_with_parameters(call, values.data(), scales.data(),
                      [](double x, double scale, double) { return x / scale; });
  round_to(call, precision, values);

  const DType to = call.output().dtype;
  if (is_narrow_float(to)) {
    // Adding a zero would lose the sign of -0.
    map_with_parameters(call, values.data(), scales.data(),
                        [](double x, double, double zero) { return zero == 0 ? x : x + zero; });
    return store_narrow_floats(call, values);
  }
  const IntegerRange range = range_of(to);
  map_with_parameters(call, values.data(), scales.data(), [&](double x, double, double zero) {
    return std::clamp(std::nearbyint(x) + zero, range.lowest, range.highest);
  });
  store(values, call.output());
}

void run_dequantize(const Call& call) {
  const TensorView& codes = call.input(0);
  const TensorView& output = call.output();
  const bool in_place = output.dtype == DType::kF32;
  const TensorView reals = in_place ? output : scratch_tensor(call, DType::kF32, output.shape);
  convert(codes.dtype, codes.data, 1, DType::kF32, reals.data, codes.elements());
  map_with_parameters(call, reals.as<float>(), load<float>(call, call.input(1)).data(),
                      [](float x, float scale, float zero) { return (x - zero) * scale; });
  if (!in_place) store(reals.span<float>(), output);
}

Values expand_dynamic(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  const Quantization chosen = dynamic_quantization(builder, input);
  return {quantize(builder, input, chosen, DType::kU8), chosen.scale, chosen.zero_point};
}

void infer_choice(ShapeRule& rule) {
  if (rule.input(0).dtype != DType::kF32) {
    fail(ErrorCode::kModel, "input 0 is {}, but must be float32", name_of(rule.input(0).dtype));
  }
  rule.set_output(0, DType::kF32, {});
  rule.set_output(1, DType::kU8, {});
}

// The range always includes 0, so that padding has a code.
void run_choice(const Call& call) {
  constexpr size_t kLanes = 16;  // independent of each other, so that the loop vectorises
  constexpr float kHighestCode = 255;
  std::array<float, kLanes> lows{};
  std::array<float, kLanes> highs{};
  const auto see = [&](size_t lane, float x) {
    lows[lane] = x < lows[lane] ? x : lows[lane];
    highs[lane] = x > highs[lane] ? x : highs[lane];
  };
  std::span<const float> rest = call.input(0).span<const float>();
  for (; rest.size() >= kLanes; rest = rest.subspan(kLanes)) {
#pragma GCC unroll 1
    for (size_t lane = 0; lane < kLanes; ++lane) see(lane, rest[lane]);
  }
  for (const float x : rest) see(0, x);

  const float low = std::ranges::min(lows);
  const float high = std::ranges::max(highs);
  const float scale = low == high ? 1 : (high - low) / kHighestCode;
  float zero_point = std::nearbyint(std::clamp(-low / scale, 0.0F, kHighestCode));
  *call.output(0).as<float>() = scale;
  store(std::span(&zero_point, 1), call.output(1));
}

Profile linear_profile(std::string_view summary, std::vector<std::string_view> pipeline) {
  return {.preservation_classes = {Preservation::kRepresentation, Preservation::kRematerialization},
          .possible_primitives = {"vector_map", "fused_load", "fused_store"},
          .pipeline = std::move(pipeline),
          .summary = summary};
}

}  // namespace

void define_quantize_linear(OpSet& ops) {
  const OpDef to_codes = {
      .name = "QuantizeLinear",
      .inputs = {2, 3},
      .attributes = {{"axis"}, {"block_size"}, {"output_dtype"}, {"precision"}, {"saturate"}},
      .profile = linear_profile("Rounds real numbers to the nearest codes of a narrower type.",
                                {"divide", "round", "shift", "saturate"}),
      .expand = expand_quantize,
      .infer = infer_quantize,
      .run = run_quantize,
  };
  const OpDef to_reals = {
      .name = "DequantizeLinear",
      .inputs = {2, 3},
      .attributes = {{"axis"},
                     {"block_size"},
                     {"output_dtype"},
                     {.name = "keeps_codes", .internal = true}},
      .profile = linear_profile("Gives the real numbers that codes stand for.", {"shift", "scale"}),
      .expand = expand_dequantize,
      .infer = infer_dequantize,
      .run = run_dequantize,
  };
  const auto add_with_alias = [&](const OpDef& op, std::string_view alias) {
    ops.add(op);
    ops.add({.name = alias,
             .inputs = op.inputs,
             .attributes = {{"axis"}, {"block_size"}},
             .profile = op.profile,
             .expand = op.expand});
  };
  add_with_alias(to_codes, "com.microsoft.QuantizeLinear");
  add_with_alias(to_reals, "com.microsoft.DequantizeLinear");

  ops.add({
      .name = "DynamicQuantizeLinear",
      .outputs = {1, 3},
      .profile = linear_profile("Quantises to uint8, with a scale that fits the tensor's range.",
                                {"find the range", "quantise"}),
      .expand = expand_dynamic,
  });
  ops.add({
      .name = "ChooseQuantization",
      .internal = true,
      .outputs = {2, 2},
      .profile = {.possible_primitives = {"vector_reduction"},
                  .pipeline = {"find the range", "fit the codes"},
                  .summary = "Gives the uint8 scale and zero point that cover a tensor."},
      .infer = infer_choice,
      .run = run_choice,
  });
}

}  // namespace linnet::ops
