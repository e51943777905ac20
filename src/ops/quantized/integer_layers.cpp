// The operators that the compiler makes of a statically quantised graph. See
// common/integer_layers.h.
#include "ops/common/integer_layers.h"

#include <algorithm>
#include <array>
#include <cstring>

#include "ops/common/convolution.h"
#include "ops/common/elements.h"
#include "ops/registry.h"

namespace linnet::ops {
namespace {

void require_type(const ShapeRule& rule, size_t input, DType dtype) {
  if (rule.input(input).dtype == dtype) return;
  fail(ErrorCode::kModel, "input {} is {}, but must be {}", input, name_of(rule.input(input).dtype),
       name_of(dtype));
}

void require_list(const ShapeRule& rule, size_t input, DType dtype, const Dim& size) {
  require_type(rule, input, dtype);
  if (rule.input(input).shape == Dims{size}) return;
  fail(ErrorCode::kModel, "input {} does not have the size that it must", input);
}

// The codes less their zero, as float64, in which every sum is exact.
TensorView centred(const Call& call) {
  const std::span<double> values = load<double>(call, call.input(0));
  const auto zero = static_cast<double>(call.attributes.integer("input_zero"));
  for (double& value : values) value -= zero;
  return {DType::kF64, call.input(0).shape, values.data()};
}

// What another operator's loop gives for the centred codes, and perhaps weights.
std::span<double> run_centred(const Call& call, std::string_view op,
                              const TensorView* weights = nullptr) {
  const TensorView input = centred(call);
  const TensorView result = scratch_tensor(call, DType::kF64, call.output().shape);
  const std::array inputs = {&input, weights};
  const std::array outputs = {&result};
  standard_ops().get(op).run({call.attributes, std::span(inputs).first(weights != nullptr ? 2 : 1),
                              outputs, call.symbols, call.scratch});
  return result.span<double>();
}

void set_layer_output(ShapeRule& rule, Dims shape) {
  const Value& weights = rule.input(kWeightsInput);
  require_type(rule, kCodesInput, DType::kU8);
  if (weights.dtype != DType::kI16) require_type(rule, kWeightsInput, DType::kI8);
  require_list(rule, kBiasInput, DType::kI32, weights.shape[0]);
  require_list(rule, kScalesInput, DType::kF32, weights.shape[0]);
  require_list(rule, kOffsetsInput, DType::kF32, weights.shape[0]);
  const DType to = type_attribute(rule.attributes(), "to");
  const bool goes_on = rule.has_input(kResidualInput) || rule.has_input(kTableInput);
  if (to != DType::kU8 && (goes_on || (to != DType::kI32 && to != DType::kF32))) {
    fail(ErrorCode::kModel, "it cannot give {}", name_of(to));
  }
  if (rule.has_input(kTableInput)) require_list(rule, kTableInput, DType::kU8, kCodeCount);
  rule.set_output(0, to, std::move(shape));
  if (!rule.has_input(kResidualInput)) return;
  require_type(rule, kResidualInput, DType::kU8);
  if (rule.input(kResidualInput).shape != rule.node().output()->shape) {
    fail(ErrorCode::kModel, "the residual does not have the result's shape");
  }
}

// `inner` elements in a row belong to one channel.
void finish_layer(const Call& call, std::span<double> sums, int64_t inner) {
  const TensorView& output = call.output();
  const int64_t channels = call.input(kBiasInput).elements();
  const CodeRounding rounding = rounding_in(call.attributes);
  for (int64_t i = 0; i < output.elements(); ++i) {
    const int64_t channel = i / inner % channels;
    sums[i] += call.input(kBiasInput).as<int32_t>()[channel];
    if (output.dtype == DType::kI32) continue;
    const float number =
        std::fma(static_cast<float>(sums[i]), call.input(kScalesInput).as<float>()[channel],
                 call.input(kOffsetsInput).as<float>()[channel]);
    sums[i] = output.dtype == DType::kF32 ? std::clamp(number, rounding.low, rounding.high)
                                          : static_cast<float>(rounding.code_of(number));
  }
  store(sums, output);
  if (call.has_input(kResidualInput)) {
    const CodeArithmetic sum = arithmetic_in(call.attributes);
    const auto* residual = call.input(kResidualInput).as<uint8_t>();
    const bool comes_first = call.attributes.integer("residual_first", 0) != 0;
    for (uint8_t& code : output.span<uint8_t>()) {
      code = comes_first ? sum.code_of(*residual, code) : sum.code_of(code, *residual);
      ++residual;
    }
  }
  if (call.has_input(kTableInput)) {
    for (uint8_t& code : output.span<uint8_t>()) code = call.input(kTableInput).as<uint8_t>()[code];
  }
}

// The Conv that it stands for has stated the requirements.
void infer_conv(ShapeRule& rule) {
  const Attributes& attributes = rule.attributes();
  Dims shape = rule.input(kCodesInput).shape;
  const Dims& weights = rule.input(kWeightsInput).shape;
  check_rank_at_least(rule.input(kCodesInput), 3, "the input");
  check_count(weights.size(), shape.size(), "the weights' shape");
  const size_t rank = shape.size() - 2;
  const std::vector<int64_t> strides = steps_of(attributes, "strides", rank);
  const std::vector<int64_t> dilations = steps_of(attributes, "dilations", rank);
  const Dims& pads = attributes.dims("pads");
  check_count(pads.size(), 2 * rank, "pads");
  const bool channels_last = is_channels_last(attributes);
  (channels_last ? shape.back() : shape[1]) = weights[0];
  for (size_t axis = 0; axis < rank; ++axis) {
    Dim& length = shape[axis + (channels_last ? 1 : 2)];
    const Dim extent = extent_of(weights[2 + axis], dilations[axis]);
    length = floor_div(length + pads[axis] + pads[rank + axis] - extent, strides[axis]) + 1;
  }
  set_layer_output(rule, std::move(shape));
}

void run_conv(const Call& call) {
  const Shape& shape = call.output().shape;
  finish_layer(call, run_centred(call, "Conv", &call.input(kWeightsInput)),
               is_channels_last(call.attributes) ? 1 : shape.elements(2, shape.rank()));
}

// A window of the input and one of the residual would not give the same window of the result.
Access conv_access(const Node& node, size_t input, size_t axis) {
  if (node.has_input(kResidualInput)) return Access::whole();
  return convolution_access(node, input, axis, Direction::kForward);
}

void infer_mat_mul(ShapeRule& rule) {
  Dims shape = rule.input(kCodesInput).shape;
  const Dims& weights = rule.input(kWeightsInput).shape;
  check_rank_at_least(rule.input(kCodesInput), 1, "the input");
  check_count(weights.size(), 2, "the weights' shape");
  rule.require_equal(shape.back(), weights[1], "the input does not match the weights");
  shape.back() = weights[0];
  set_layer_output(rule, std::move(shape));
}

void run_mat_mul(const Call& call) {
  const Shape& shape = call.input(kWeightsInput).shape;
  const TensorView weights =
      rearranged(call, call.input(kWeightsInput), {shape[1], shape[0]}, {1, shape[1]});
  const TensorView wide = {DType::kF64, weights.shape, load<double>(call, weights).data()};
  finish_layer(call, run_centred(call, "MatMul", &wide), 1);
}

Access mat_mul_access(const Node& node, size_t input, size_t axis) {
  const bool has_rows = input == kCodesInput || input == kResidualInput;
  return has_rows && axis + 1 < node.output()->rank() ? Access::same(axis) : Access::whole();
}

void infer_quantize(ShapeRule& rule) {
  require_type(rule, 0, DType::kF32);
  rule.set_output(0, DType::kU8, rule.input(0).shape);
}

void run_quantize(const Call& call) {
  const float scale = call.attributes.real("scale", 1);
  const CodeRounding rounding = rounding_in(call.attributes);
  std::ranges::transform(call.input(0).span<float>(), call.output().as<uint8_t>(),
                         [&](float real) { return rounding.code_of(real / scale); });
}

void infer_dequantize(ShapeRule& rule) {
  require_type(rule, 0, DType::kU8);
  rule.set_output(0, DType::kF32, rule.input(0).shape);
}

void run_dequantize(const Call& call) {
  const float scale = call.attributes.real("scale", 1);
  const int64_t zero = call.attributes.integer("input_zero");
  std::ranges::transform(call.input(0).span<uint8_t>(), call.output().as<float>(),
                         [&](uint8_t code) { return static_cast<float>(code - zero) * scale; });
}

void infer_lookup(ShapeRule& rule) {
  input_type(rule, 0, Types::kBytes);
  const DType to = rule.input(1).dtype;
  require_list(rule, 1, to == DType::kF32 ? to : input_type(rule, 1, Types::kBytes), kCodeCount);
  rule.set_output(0, to, rule.input(0).shape);
}

void run_lookup(const Call& call) {
  with_block_size(size_of(call.output().dtype), [&](auto size) {
    std::byte* target = call.output().bytes();
    for (const uint8_t code : call.input(0).span<uint8_t>()) {
      std::memcpy(target, call.input(1).bytes() + code * size, size);
      target += size;
    }
  });
}

Access first_input_access(const Node& /*node*/, size_t input, size_t axis) {
  return input == 0 ? Access::same(axis) : Access::whole();
}

void infer_pair(ShapeRule& rule) {
  require_type(rule, 0, DType::kU8);
  require_type(rule, 1, DType::kU8);
  rule.set_output(0, DType::kU8, rule.broadcast(rule.input(0).shape, rule.input(1).shape));
}

template <bool kMultiplies>
void run_pair(const Call& call) {
  const CodeArithmetic arithmetic = arithmetic_in(call.attributes, kMultiplies);
  const auto* a = broadcast_to(call, call.input(0), call.output().shape).as<uint8_t>();
  const auto* b = broadcast_to(call, call.input(1), call.output().shape).as<uint8_t>();
  for (uint8_t& code : call.output().span<uint8_t>()) code = arithmetic.code_of(*a++, *b++);
}

void round_means(const Call& call, std::span<double> means) {
  const float scale = call.attributes.real("scale", 1);
  const float offset = call.attributes.real("offset", 0);
  const CodeRounding rounding = rounding_in(call.attributes);
  std::ranges::transform(means, call.output().as<uint8_t>(), [&](double mean) {
    return rounding.code_of(std::fma(static_cast<float>(mean), scale, offset));
  });
}

void infer_mean(ShapeRule& rule) {
  require_type(rule, 0, DType::kU8);
  standard_ops().get("ReduceMean").infer(rule);
}

void infer_pool(ShapeRule& rule) {
  require_type(rule, 0, DType::kU8);
  standard_ops().get("MaxPool").infer(rule);
}

Access pool_access(const Node& node, size_t input, size_t axis) {
  return standard_ops().get("AveragePool").profile.access(node, input, axis);
}

// Not Structure::kPointwise, which invites rewrites that are meant for real numbers.
Profile element_profile(std::string_view summary, AccessRule access = first_input_access) {
  Profile profile = pointwise_profile(summary);
  profile.computation_structures = {};
  profile.access = access;
  return profile;
}

void define_layers(OpSet& ops) {
  const std::vector<AttributeDef> common = {
      {"input_zero"}, {"to"}, {"rounding"}, {"arithmetic"}, {"residual_first"}};
  std::vector<AttributeDef> conv_attributes = convolution_attributes();
  conv_attributes.insert(conv_attributes.end(), common.begin(), common.end());
  ops.add({.name = "linnet.IntegerConv",
           .internal = true,
           .inputs = {kResidualInput, kIntegerInputs},
           .attributes = conv_attributes,
           .profile = contraction_profile("Convolves 8-bit codes, and rescales the exact sums.",
                                          conv_access, {"packed_gemm", "depthwise", "winograd"}),
           .infer = infer_conv,
           .run = run_conv});
  ops.add({.name = "linnet.IntegerMatMul",
           .internal = true,
           .inputs = {kResidualInput, kIntegerInputs},
           .attributes = common,
           .profile = contraction_profile(
               "Multiplies rows of 8-bit codes by weights, and rescales the exact sums.",
               mat_mul_access, {"packed_gemm"}),
           .infer = infer_mat_mul,
           .run = run_mat_mul});
}

void define_means(OpSet& ops) {
  const std::vector<AttributeDef> common = {{"input_zero"}, {"scale"}, {"offset"}, {"rounding"}};
  const auto with_common = [&](std::vector<AttributeDef> own) {
    own.insert(own.end(), common.begin(), common.end());
    return own;
  };
  const std::vector<std::string_view> pipeline = {"sum", "divide", "rescale", "round"};
  ops.add({.name = "linnet.IntegerMean",
           .internal = true,
           .attributes = with_common({{.name = "axes", .role = Role::kAxes}}),
           .profile = reduction_profile("Averages 8-bit codes along axes.", nullptr, pipeline),
           .infer = infer_mean,
           .run = [](const Call& call) { round_means(call, run_centred(call, "ReduceMean")); },
           .follows_layout = true});
  ops.add(
      {.name = "linnet.IntegerAveragePool",
       .internal = true,
       .attributes = with_common({{"ceil_mode"},
                                  {"channels_last"},
                                  {"count_include_pad"},
                                  {"dilations"},
                                  {"kernel_shape"},
                                  {.name = "pads", .symbolic = true},
                                  {"strides"}}),
       .profile = reduction_profile("Averages each window of 8-bit codes.", pool_access, pipeline),
       .infer = infer_pool,
       .run = [](const Call& call) { round_means(call, run_centred(call, "AveragePool")); }});
}

}  // namespace

void define_integer_layers(OpSet& ops) {
  define_layers(ops);
  define_means(ops);
  const auto add = [&](OpDef op) {
    op.internal = true;
    op.follows_layout = true;
    ops.add(std::move(op));
  };
  add({.name = "linnet.Quantize",
       .attributes = {{"scale"}, {"rounding"}},
       .profile = element_profile("Rounds real numbers to 8-bit codes."),
       .infer = infer_quantize,
       .run = run_quantize});
  add({.name = "linnet.Dequantize",
       .attributes = {{"scale"}, {"input_zero"}},
       .profile = element_profile("Gives the real numbers that 8-bit codes stand for."),
       .infer = infer_dequantize,
       .run = run_dequantize});
  add({.name = "linnet.Lookup",
       .inputs = {2, 2},
       .profile = element_profile("Replaces each byte by its entry in a table of 256."),
       .infer = infer_lookup,
       .run = run_lookup});
  add({.name = "linnet.IntegerAdd",
       .inputs = {2, 2},
       .attributes = {{"arithmetic"}},
       .profile = element_profile("Adds 8-bit codes, each at its scale.", broadcast_access),
       .infer = infer_pair,
       .run = run_pair<false>,
       .data_inputs = 2});
  add({.name = "linnet.IntegerMul",
       .inputs = {2, 2},
       .attributes = {{"arithmetic"}},
       .profile = element_profile("Multiplies 8-bit codes.", broadcast_access),
       .infer = infer_pair,
       .run = run_pair<true>,
       .data_inputs = 2});
}

}  // namespace linnet::ops
