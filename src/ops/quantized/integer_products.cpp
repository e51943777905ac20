// Matrix products and convolutions of 8-bit codes. The canonical MatMulInteger and ConvInteger take
// their two factors with the zero points already subtracted, as float32, and give exact int32 sums.
#include <algorithm>
#include <array>

#include "ops/common/convolution.h"
#include "ops/common/elements.h"
#include "ops/common/quantization.h"
#include "ops/registry.h"

namespace linnet::ops {
namespace {

// How a factor's parameters may vary: along the axes that the sums do not run over.
enum class Factor : uint8_t {
  kLeft,    // by row
  kRight,   // by column
  kImage,   // not at all
  kFilter,  // by output channel
};

// A scale or zero point as float32, in a shape that broadcasts to the factor.
Value* parameter_of(Builder& builder, Value* parameter, const Value& factor, Factor kind) {
  parameter = cast(builder, parameter, DType::kF32);
  if (product(parameter->shape) == 1 || kind == Factor::kImage || factor.rank() < 2) {
    return as_scalar(builder, parameter, "this factor's scale or zero point");
  }
  Dims allowed = factor.shape;
  if (kind == Factor::kFilter) {
    std::fill(allowed.begin() + 1, allowed.end(), 1);
  } else {
    allowed[factor.rank() - (kind == Factor::kLeft ? 1 : 2)] = 1;
  }
  if (parameter->rank() == 1 && kind != Factor::kRight) {
    Dims column(kind == Factor::kLeft ? 2 : factor.rank(), 1);
    column[0] = parameter->shape[0];
    parameter = reshape(builder, parameter, std::move(column));
  }
  constexpr std::string_view kMessage = "a scale or zero point does not fit its factor's shape";
  builder.require_at_least(std::ssize(allowed), std::ssize(parameter->shape), kMessage);
  for (size_t back = 1; back <= parameter->rank(); ++back) {
    // Broadcasting refuses any other mismatch.
    builder.require_at_least(builder.symbols().max(allowed[allowed.size() - back], 1),
                             parameter->shape[parameter->rank() - back], kMessage);
  }
  return parameter;
}

Value* centred(Builder& builder, Value* codes, Value* zero_point, Factor kind) {
  if (size_of(codes->dtype) != 1 || !(is_integer(codes->dtype) || is_narrow_float(codes->dtype))) {
    fail(ErrorCode::kModel, "a factor is {}, but must be int8 or uint8", name_of(codes->dtype));
  }
  Value* one = builder.scalar(DType::kF32, 1);
  if (zero_point == nullptr) return dequantize(builder, codes, {one});
  if (zero_point->dtype != codes->dtype) {
    fail(ErrorCode::kModel, "a zero point is {}, but its factor is {}", name_of(zero_point->dtype),
         name_of(codes->dtype));
  }
  if (product(zero_point->shape) == 1) return dequantize(builder, codes, {one, zero_point});
  if (zero_point->rank() == 1 && codes->rank() > 1 && kind != Factor::kImage) {
    const int64_t axis = kind == Factor::kFilter ? 0 : (kind == Factor::kLeft ? -2 : -1);
    return dequantize(builder, codes,
                      {filled_like(builder, *zero_point, DType::kF32, 1), zero_point, axis});
  }
  return builder.add(
      "Sub", {dequantize(builder, codes, {one}), parameter_of(builder, zero_point, *codes, kind)});
}

struct Operand {
  Value* codes;
  Value* zero_point;
};

void require_integers(const Value& a, const Value& b) {
  for (const DType dtype : {a.dtype, b.dtype}) {
    if (is_integer(dtype)) continue;
    fail(ErrorCode::kModel, "a factor is {}, but must be int8 or uint8", name_of(dtype));
  }
}

// int32 for integer codes, and float32 if either factor is of 8-bit floats.
Value* multiply(Builder& builder, const Operand& a, const Operand& b) {
  const bool is_whole = is_integer(a.codes->dtype) && is_integer(b.codes->dtype);
  return builder.add(is_whole ? "MatMulInteger" : "MatMul",
                     {centred(builder, a.codes, a.zero_point, Factor::kLeft),
                      centred(builder, b.codes, b.zero_point, Factor::kRight)});
}

Value* convolve(Builder& builder, const Operand& x, const Operand& w,
                const Attributes& attributes) {
  require_integers(*x.codes, *w.codes);
  const SourceNode source = {{centred(builder, x.codes, x.zero_point, Factor::kImage),
                              centred(builder, w.codes, w.zero_point, Factor::kFilter)},
                             attributes};
  SourceConvolution conv(builder, source);
  conv.apply_same_padding(builder.symbols());
  return conv.add_to(builder, "ConvInteger", source);
}

Operand operand_at(const SourceNode& source, size_t codes, size_t zero_point) {
  return {required_input(source, codes), optional_input(source, zero_point)};
}

Value* scale_at(Builder& builder, const SourceNode& source, size_t scale, size_t codes,
                Factor kind) {
  Value* given = required_input(source, scale);
  if (!is_float(given->dtype)) {
    fail(ErrorCode::kModel, "input {} is {}, but must be a floating-point type", scale,
         name_of(given->dtype));
  }
  return parameter_of(builder, given, *required_input(source, codes), kind);
}

// sums + bias, as float32.
Value* with_bias(Builder& builder, Value* sums, Value* bias) {
  Value* reals = cast(builder, sums, DType::kF32);
  if (bias == nullptr) return reals;
  Value* result = builder.add("Add", {reals, cast(builder, bias, DType::kF32)});
  builder.require_equal(product(result->shape), product(reals->shape),
                        "the bias does not broadcast to the product's shape");
  return result;
}

// Quantises sums * scale with the parameters from input `first` on. The scales are combined first,
// so that each sum is rounded once.
Value* requantize(Builder& builder, Value* sums, Value* scale, const SourceNode& source,
                  size_t first) {
  const Quantization output = per_tensor(builder, source, first);
  Value* factor = builder.add("Div", {scale, cast(builder, output.scale, DType::kF32)});
  return quantize(builder, builder.add("Mul", {sums, factor}),
                  {builder.scalar(DType::kF32, 1), output.zero_point},
                  required_input(source, first + 1)->dtype);
}

// The product of the factors' scales, in a shape that broadcasts to their matrix product.
Value* product_scale(Builder& builder, const SourceNode& source, std::array<size_t, 2> scales,
                     std::array<size_t, 2> factors) {
  Value* scale =
      builder.add("Mul", {scale_at(builder, source, scales[0], factors[0], Factor::kLeft),
                          scale_at(builder, source, scales[1], factors[1], Factor::kRight)});
  if (scale->rank() < 2) return scale;
  Dims shape = scale->shape;  // a vector has no axis of its own in the product
  if (source.inputs[factors[0]]->rank() == 1) shape.erase(shape.end() - 2);
  if (source.inputs[factors[1]]->rank() == 1) shape.pop_back();
  return reshape(builder, scale, std::move(shape));
}

Values expand_mat_mul_integer(Builder& builder, const SourceNode& source) {
  require_integers(*required_input(source, 0), *required_input(source, 1));
  return {multiply(builder, operand_at(source, 0, 2), operand_at(source, 1, 3))};
}

Values expand_q_linear_mat_mul(Builder& builder, const SourceNode& source) {
  Value* sums = multiply(builder, operand_at(source, 0, 2), operand_at(source, 3, 5));
  return {requantize(builder, cast(builder, sums, DType::kF32),
                     product_scale(builder, source, {1, 4}, {0, 3}), source, 6)};
}

Value* scaled_with_bias(Builder& builder, Value* sums, Value* scale, Value* bias) {
  return with_bias(builder, builder.add("Mul", {cast(builder, sums, DType::kF32), scale}), bias);
}

Values expand_integer_to_float(Builder& builder, const SourceNode& source) {
  Value* sums = multiply(builder, operand_at(source, 0, 4), operand_at(source, 1, 5));
  Value* scale = product_scale(builder, source, {2, 3}, {0, 1});
  return {cast(builder, scaled_with_bias(builder, sums, scale, optional_input(source, 6)),
               source.inputs[2]->dtype)};
}

Values expand_dynamic_mat_mul(Builder& builder, const SourceNode& source) {
  Value* a = required_input(source, 0);
  const Quantization chosen = dynamic_quantization(builder, a);
  return expand_integer_to_float(
      builder, {{quantize(builder, a, chosen, DType::kU8), required_input(source, 1), chosen.scale,
                 required_input(source, 2), chosen.zero_point, optional_input(source, 3),
                 optional_input(source, 4)}});
}

Values expand_q_gemm(Builder& builder, const SourceNode& given) {
  SourceNode source = given;
  for (const auto& [input, flag] : {std::pair{0, "transA"}, std::pair{3, "transB"}}) {
    Value* matrix = required_input(source, input);
    if (matrix->rank() != 2) {
      fail(ErrorCode::kModel, "input {} must have rank 2, not {}", input, matrix->rank());
    }
    if (source.attributes.integer(flag, 0) != 0) {
      source.inputs[input] = Expr(builder, matrix).transpose({1, 0});
    }
  }
  Value* sums = multiply(builder, operand_at(source, 0, 2), operand_at(source, 3, 5));
  sums = with_bias(builder, sums, optional_input(source, 6));
  Value* alpha = builder.scalar(DType::kF32, source.attributes.real("alpha", 1));
  Value* scale = builder.add("Mul", {alpha, product_scale(builder, source, {1, 4}, {0, 3})});
  if (optional_input(source, 7) == nullptr) return {builder.add("Mul", {sums, scale})};
  return {requantize(builder, sums, scale, source, 7)};
}

Values expand_conv_integer(Builder& builder, const SourceNode& source) {
  return {convolve(builder, operand_at(source, 0, 2), operand_at(source, 1, 3), source.attributes)};
}

Values expand_q_linear_conv(Builder& builder, const SourceNode& source) {
  Value* sums =
      convolve(builder, operand_at(source, 0, 2), operand_at(source, 3, 5), source.attributes);
  const auto by_channel = [&](Value* list) {
    if (list->rank() == 0) return list;
    Dims shape(sums->rank() - 1, 1);
    shape[0] = product(list->shape);
    return reshape(builder, list, std::move(shape));
  };
  Value* bias = optional_input(source, 8);
  if (bias != nullptr) {
    if (bias->dtype != DType::kI32) {
      fail(ErrorCode::kModel, "the bias is {}, but must be int32", name_of(bias->dtype));
    }
    builder.require_equal(product(bias->shape), sums->shape[1],
                          "the bias does not match the output's channels");
    bias = by_channel(bias);
  }
  Value* scale = builder.add("Mul", {scale_at(builder, source, 1, 0, Factor::kImage),
                                     by_channel(scale_at(builder, source, 4, 3, Factor::kFilter))});
  return {requantize(builder, with_bias(builder, sums, bias), scale, source, 6)};
}

const OpDef& real_mat_mul() { return standard_ops().get("MatMul"); }
const OpDef& real_conv() { return standard_ops().get("Conv"); }

template <const OpDef& (*kReal)()>
void infer(ShapeRule& rule) {
  kReal().infer(rule);
  rule.set_output(0, DType::kI32, Dims(rule.node().output()->shape));
}

// The real operator's loop sums in double precision, which is exact for these.
template <const OpDef& (*kReal)()>
void run(const Call& call) {
  const TensorView sums = scratch_tensor(call, DType::kF64, call.output().shape);
  const std::array outputs = {&sums};
  kReal().run({call.attributes, call.inputs, outputs, call.symbols, call.scratch});
  store(sums.span<double>(), call.output());
}

Access mat_mul_access(const Node& node, size_t input, size_t axis) {
  return real_mat_mul().profile.access(node, input, axis);
}

Profile product_profile(std::string_view summary, decltype(Profile::access) access = nullptr) {
  return contraction_profile(summary, access, {"packed_gemm", "exact_float_sums"});
}

}  // namespace

void define_integer_products(OpSet& ops) {
  // The layout is chosen for the float32 convolution that takes this one's place.
  std::vector<AttributeDef> conv_attributes = convolution_attributes();
  std::erase_if(conv_attributes, [](const AttributeDef& attribute) { return attribute.internal; });

  ops.add(
      {.name = "MatMulInteger",
       .inputs = {2, 4},
       .profile = product_profile("Multiplies matrices of 8-bit integers exactly.", mat_mul_access),
       .expand = expand_mat_mul_integer,
       .infer = infer<real_mat_mul>,
       .run = run<real_mat_mul>});
  ops.add({.name = "ConvInteger",
           .inputs = {2, 4},
           .attributes = conv_attributes,
           .profile = product_profile("Convolves 8-bit integers exactly."),
           .expand = expand_conv_integer,
           .infer = infer<real_conv>,
           .run = run<real_conv>});
  ops.add({.name = "QLinearMatMul",
           .inputs = {8, 8},
           .profile = product_profile("Multiplies quantised matrices, and quantises the result."),
           .expand = expand_q_linear_mat_mul});
  ops.add({.name = "QLinearConv",
           .inputs = {8, 9},
           .attributes = conv_attributes,
           .profile = product_profile("Convolves quantised tensors, and quantises the result."),
           .expand = expand_q_linear_conv});
  ops.add({.name = "com.microsoft.MatMulIntegerToFloat",
           .inputs = {4, 7},
           .profile = product_profile("Multiplies quantised matrices, giving real numbers."),
           .expand = expand_integer_to_float});
  ops.add({.name = "com.microsoft.DynamicQuantizeMatMul",
           .inputs = {3, 5},
           .profile = product_profile("Quantises a matrix, and multiplies it by a quantised one."),
           .expand = expand_dynamic_mat_mul});
  ops.add({.name = "com.microsoft.QGemm",
           .inputs = {6, 9},
           .attributes = {{"alpha"}, {"transA"}, {"transB"}},
           .profile = product_profile("Computes alpha * (A * B + C) for quantised matrices."),
           .expand = expand_q_gemm});
}

}  // namespace linnet::ops
