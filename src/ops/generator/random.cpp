// Operators that draw random numbers: a function of the session's seed, the node and the position.
#include <algorithm>
#include <bit>
#include <cmath>

#include "base/noise.h"
#include "ops/common/elements.h"
#include "ops/common/expr.h"
#include "ops/common/operands.h"

namespace linnet::ops {
namespace {

// Each node has a stream of its own, which the file's `seed` changes.
int64_t stream_of(const SourceNode& source, uint32_t seed) {
  return static_cast<int64_t>((uint64_t{seed} << 32) ^ static_cast<uint64_t>(source.index));
}

int64_t stream_of(const SourceNode& source) {
  return stream_of(source, std::bit_cast<uint32_t>(source.attributes.real("seed", 0)));
}

NoiseKey key_of(const Call& call) {
  return NoiseKey::of(call.seed, call.attributes.integer("stream", 0));
}

// In [0, 1), with as many random bits as `dtype` holds, so that storing it cannot round it to 1.
double uniform_noise(NoiseKey key, uint64_t position, DType dtype) {
  const int bits = dtype == DType::kF64    ? 53
                   : dtype == DType::kF16  ? 11
                   : dtype == DType::kBF16 ? 8
                                           : 24;
  const auto words = threefry(key, position);
  const uint64_t word = (uint64_t{words[0]} << 32) | words[1];
  return static_cast<double>(word >> (64 - bits)) / static_cast<double>(uint64_t{1} << bits);
}

// The shape and the type come from the input of a ...Like operator, and otherwise from attributes.
Attributes noise_attributes(const SourceNode& source) {
  const Value* model = optional_input(source, 0);
  const DType default_type = model != nullptr ? model->dtype : DType::kF32;
  return {{"shape", model != nullptr ? model->shape : source.attributes.dims("shape")},
          {"dtype", source.attributes.integer("dtype", onnx_code(default_type))},
          {"stream", stream_of(source)}};
}

Values expand_normal(Builder& builder, const SourceNode& source) {
  Attributes attributes = noise_attributes(source);
  attributes.set("mean", source.attributes.real("mean", 0));
  attributes.set("scale", source.attributes.real("scale", 1));
  return {builder.add("RandomNormal", {}, std::move(attributes))};
}

Values expand_uniform(Builder& builder, const SourceNode& source) {
  Attributes attributes = noise_attributes(source);
  attributes.set("low", source.attributes.real("low", 0));
  attributes.set("high", source.attributes.real("high", 1));
  return {builder.add("RandomUniform", {}, std::move(attributes))};
}

void infer_noise(ShapeRule& rule) {
  const DType dtype = type_attribute(rule.attributes(), "dtype");
  if (!is_float(dtype)) {
    fail(ErrorCode::kModel, "'dtype' must be a floating-point type, not {}", name_of(dtype));
  }
  rule.set_output(0, dtype, rule.attributes().dims("shape"));
}

void run_normal(const Call& call) {
  const NoiseKey key = key_of(call);
  const double mean = call.attributes.real("mean", 0);
  const double scale = call.attributes.real("scale", 1);
  const std::span<double> values = call.scratch.take<double>(call.output().elements());
  for (size_t i = 0; i < values.size(); ++i) values[i] = mean + scale * normal_noise(key, i);
  store(values, call.output());
}

void run_uniform(const Call& call) {
  const NoiseKey key = key_of(call);
  const double low = call.attributes.real("low", 0);
  const double width = call.attributes.real("high", 1) - low;
  const std::span<double> values = call.scratch.take<double>(call.output().elements());
  for (size_t i = 0; i < values.size(); ++i) {
    values[i] = low + width * uniform_noise(key, i, call.output().dtype);
  }
  store(values, call.output());
}

// Uniform in [0, 1), with the type and the shape of `model`.
Expr unit_noise(const Expr& model, int64_t stream) {
  const Attributes attributes = {
      {"shape", model->shape}, {"dtype", onnx_code(model->dtype)}, {"stream", stream}};
  return {model.builder(), model.builder().add("RandomUniform", {}, attributes)};
}

Values expand_bernoulli(Builder& builder, const SourceNode& source) {
  const Expr input = Inputs(builder, source)[0].require_float("input 0");
  const Expr chance = input.widened();
  const Attributes& attributes = source.attributes;
  const DType dtype = attributes.has("dtype") ? type_attribute(attributes, "dtype") : input->dtype;
  return {unit_noise(chance, stream_of(source)).apply("Less", chance).cast(dtype)};
}

Values expand_dropout(Builder& builder, const SourceNode& source) {
  const Inputs inputs(builder, source);
  const Expr input = inputs[0];
  const Expr training = inputs.optional(2);
  if (training == nullptr || training->scalar() == 0) {
    if (!source.wants(1)) return {input};
    const DType mask_type = source.opset < 10 ? input->dtype : DType::kBool;
    return {input, Expr(builder, builder.scalar(mask_type, 1)).expand(input->shape)};
  }

  const Expr x = input.require_float("input 0").widened();
  Expr ratio = x.scalar(0.5);
  if (const Expr given = inputs.optional(1); given != nullptr) {
    ratio = {builder, as_scalar(builder, given.cast(x->dtype), "the ratio")};
  }
  if (const double known = ratio->scalar().value_or(0); known < 0 || known >= 1) {
    fail(ErrorCode::kModel, "the ratio must be at least 0 and below 1, not {}", known);
  }
  ratio = Expr(builder, as_scalar(builder, training, "'training_mode'")).choose(ratio, x.scalar(0));
  const auto seed = static_cast<uint32_t>(source.attributes.integer("seed", 0));
  const Expr kept = unit_noise(x, stream_of(source, seed)).apply("GreaterOrEqual", ratio);
  return {kept.choose(x / (x.scalar(1) - ratio), x.scalar(0)).cast(input->dtype), kept};
}

Values expand_multinomial(Builder& builder, const SourceNode& source) {
  const Attributes& attributes = source.attributes;
  return {builder.add("Multinomial", {Inputs(builder, source)[0].require_rank(2, "input 0")},
                      {{"dtype", attributes.integer("dtype", onnx_code(DType::kI32))},
                       {"sample_size", attributes.integer("sample_size", 1)},
                       {"stream", stream_of(source)}})};
}

void infer_multinomial(ShapeRule& rule) {
  shape_of_rank(rule, 0, 2, "input 0");
  input_type(rule, 0, Types::kFloats);
  const DType dtype = type_attribute(rule.attributes(), "dtype");
  if (dtype != DType::kI32 && dtype != DType::kI64) {
    fail(ErrorCode::kModel, "'dtype' must be int32 or int64, not {}", name_of(dtype));
  }
  rule.require_at_least(rule.input(0).shape[1], 1, "there are no classes to draw from");
  rule.set_output(0, dtype, {rule.input(0).shape[0], rule.attributes().integer("sample_size")});
}

void run_multinomial(const Call& call) {
  const NoiseKey key = key_of(call);
  const int64_t classes = call.input(0).shape[1];
  const int64_t samples = call.output().shape[1];
  const std::span<double> logits = load<double>(call, call.input(0));
  const std::span<int64_t> drawn = call.scratch.take<int64_t>(call.output().elements());
  for (int64_t batch = 0; batch < call.output().shape[0]; ++batch) {
    const std::span<double> row = logits.subspan(batch * classes, classes);
    const double peak = std::ranges::max(row);
    double total = 0;
    for (double& entry : row) {
      total += std::exp(entry - peak);
      entry = total;
    }
    if (std::isnan(total)) {
      fail(ErrorCode::kInvalidArgument, "row {} does not give finite probabilities", batch);
    }
    for (int64_t i = batch * samples; i < (batch + 1) * samples; ++i) {
      const double point = total * uniform_noise(key, i, DType::kF64);
      drawn[i] = std::upper_bound(row.begin(), row.end() - 1, point) - row.begin();
    }
  }
  store(drawn, call.output());
}

Profile uniform_profile(std::string_view summary, std::string_view last_stage) {
  Profile profile = random_profile(summary);
  profile.pipeline = {"random bits", last_stage};
  return profile;
}

constexpr AttributeDef kShape = {.name = "shape", .symbolic = true};
constexpr AttributeDef kStream = {.name = "stream", .internal = true};

void define_noise(OpSet& ops) {
  ops.add({
      .name = "RandomNormal",
      .inputs = {0, 0},
      .attributes = {kShape, {"dtype"}, {"mean"}, {"scale"}, {"seed"}, kStream},
      .profile = random_profile("Draws normally distributed noise."),
      .expand = expand_normal,
      .infer = infer_noise,
      .run = run_normal,
  });
  ops.add({
      .name = "RandomNormalLike",
      .attributes = {{"dtype"}, {"mean"}, {"scale"}, {"seed"}},
      .profile = random_profile("Draws normally distributed noise in the shape of a tensor."),
      .expand = expand_normal,
  });
  ops.add({
      .name = "RandomUniform",
      .inputs = {0, 0},
      .attributes = {kShape, {"dtype"}, {"low"}, {"high"}, {"seed"}, kStream},
      .profile = uniform_profile("Draws uniformly distributed noise.", "scale and shift"),
      .expand = expand_uniform,
      .infer = infer_noise,
      .run = run_uniform,
  });
  ops.add({
      .name = "RandomUniformLike",
      .attributes = {{"dtype"}, {"low"}, {"high"}, {"seed"}},
      .profile = uniform_profile("Draws uniformly distributed noise in the shape of a tensor.",
                                 "scale and shift"),
      .expand = expand_uniform,
  });
}

}  // namespace

void define_random(OpSet& ops) {
  define_noise(ops);
  ops.add({
      .name = "Bernoulli",
      .attributes = {{"dtype"}, {"seed"}},
      .profile = uniform_profile("Draws 1 with each element's probability, and else 0.", "compare"),
      .expand = expand_bernoulli,
  });
  ops.add({
      .name = "Dropout",
      .inputs = {1, 3},
      .outputs = {1, 2},
      .attributes = {{"ratio"}, {"seed"}},
      .profile = uniform_profile("Passes its input on, or in training, zeroes random elements.",
                                 "mask and scale"),
      .expand = expand_dropout,
  });
  ops.add({
      .name = "Multinomial",
      .attributes = {{"dtype"}, {"sample_size"}, {"seed"}, kStream},
      .profile = uniform_profile("Draws classes by the logarithms of their weights.", "search"),
      .expand = expand_multinomial,
      .infer = infer_multinomial,
      .run = run_multinomial,
  });
}

}  // namespace linnet::ops
