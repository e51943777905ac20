#include <bit>

#include "base/noise.h"
#include "ops/common/elements.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

// Each node has a stream of its own, which the file's `seed` changes.
int64_t stream_of(const SourceNode& source) {
  const uint64_t seed = std::bit_cast<uint32_t>(source.attributes.real("seed", 0));
  return static_cast<int64_t>((seed << 32) ^ static_cast<uint64_t>(source.index));
}

Value* add_noise(Builder& builder, const SourceNode& source, Dims shape, DType default_type) {
  const Attributes& attributes = source.attributes;
  return builder.add("RandomNormal", {},
                     {{"shape", std::move(shape)},
                      {"dtype", attributes.integer("dtype", onnx_code(default_type))},
                      {"mean", attributes.real("mean", 0)},
                      {"scale", attributes.real("scale", 1)},
                      {"stream", stream_of(source)}});
}

Values expand(Builder& builder, const SourceNode& source) {
  return {add_noise(builder, source, source.attributes.dims("shape"), DType::kF32)};
}

Values expand_like(Builder& builder, const SourceNode& source) {
  const Value* model = required_input(source, 0);
  return {add_noise(builder, source, model->shape, model->dtype)};
}

void infer(ShapeRule& rule) {
  const DType dtype = type_attribute(rule.attributes(), "dtype");
  if (!is_float(dtype)) {
    fail(ErrorCode::kModel, "'dtype' must be a floating-point type, not {}", name_of(dtype));
  }
  rule.set_output(0, dtype, rule.attributes().dims("shape"));
}

void run(const Call& call) {
  const NoiseKey key = NoiseKey::of(call.seed, call.attributes.integer("stream", 0));
  const double mean = call.attributes.real("mean", 0);
  const double scale = call.attributes.real("scale", 1);
  const std::span<double> values = call.scratch.take<double>(call.output().elements());
  for (size_t i = 0; i < values.size(); ++i) values[i] = mean + scale * normal_noise(key, i);
  store(values, call.output());
}

}  // namespace

void define_random_normal(OpSet& ops) {
  ops.add({
      .name = "RandomNormal",
      .inputs = {0, 0},
      .attributes = {{.name = "shape", .symbolic = true},
                     {"dtype"},
                     {"mean"},
                     {"scale"},
                     {"seed"},
                     {.name = "stream", .internal = true}},
      .profile = random_profile("Draws normally distributed noise."),
      .expand = expand,
      .infer = infer,
      .run = run,
  });
  ops.add({
      .name = "RandomNormalLike",
      .attributes = {{"dtype"}, {"mean"}, {"scale"}, {"seed"}},
      .profile = random_profile("Draws normally distributed noise in the shape of a tensor."),
      .expand = expand_like,
  });
}

}  // namespace linnet::ops
