// LayerNormalization, and RMSNormalization, which is the same without centring or a bias. Both
// normalise over the axes from `axis` on.
#include <cmath>
#include <numeric>

#include "ops/common/elements.h"
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

constexpr float kDefaultEpsilon = 1e-5F;

Attributes canonical_attributes(const SourceNode& source) {
  return {{"axis", axis_attribute(source, -1, required_input(source, 0)->rank())},
          {"epsilon", source.attributes.real("epsilon", kDefaultEpsilon)}};
}

// The optional outputs: the mean, and the reciprocal of the standard deviation.
Values statistics(Builder& builder, const SourceNode& source, const Attributes& canonical) {
  const DType dtype = source.attributes.has("stash_type")
                          ? type_attribute(source.attributes, "stash_type")
                          : DType::kF32;
  Value* input = cast(builder, source.inputs[0], dtype);
  const Dims axes =
      sizes_between(to_dims(all_axes(input->rank())), canonical.integer("axis"), input->rank());
  Value* mean = builder.add("ReduceMean", {input}, {{"axes", axes}});
  if (source.output_count == 2) return {mean};
  Value* centred = builder.add("Sub", {input, mean});
  Value* variance =
      builder.add("ReduceMean", {builder.add("Mul", {centred, centred})}, {{"axes", axes}});
  Value* epsilon = builder.scalar(dtype, canonical.real("epsilon", kDefaultEpsilon));
  Value* deviation = builder.add("Sqrt", {builder.add("Add", {variance, epsilon})});
  return {mean, builder.add("Reciprocal", {deviation})};
}

Values expand_layer(Builder& builder, const SourceNode& source) {
  const Attributes attributes = canonical_attributes(source);
  Values inputs = {source.inputs[0], required_input(source, 1)};
  if (Value* bias = optional_input(source, 2)) inputs.push_back(bias);
  Value* result = builder.add("LayerNormalization", std::move(inputs), attributes);
  Values outputs = source.output_count > 1 ? statistics(builder, source, attributes) : Values();
  outputs.insert(outputs.begin(), result);
  return outputs;
}

// The output has the scale's type, which need not be the input's.
Values expand_rms(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  Value* scale = required_input(source, 1);
  DType dtype = input->dtype;
  if (dtype != scale->dtype && is_float(dtype) && is_float(scale->dtype)) {
    dtype = dtype == DType::kF64 || scale->dtype == DType::kF64 ? DType::kF64 : DType::kF32;
  }
  Value* result =
      builder.add("RMSNormalization", {cast(builder, input, dtype), cast(builder, scale, dtype)},
                  canonical_attributes(source));
  return {cast(builder, result, scale->dtype)};
}

void infer(ShapeRule& rule) {
  const Dims& shape = rule.input(0).shape;
  canonical_axis(rule.attributes().integer("axis"), shape.size());
  require_broadcasts_to(rule, rule.input(1).shape, shape, "the scale");
  if (rule.has_input(2)) require_broadcasts_to(rule, rule.input(2).shape, shape, "the bias");
  rule.set_output(0, common_type(rule, Types::kFloats), shape);
}

void standardize(std::span<double> row, bool centre, double epsilon) {
  const auto count = static_cast<double>(row.size());
  const double mean = centre ? std::accumulate(row.begin(), row.end(), 0.0) / count : 0;
  double squares = 0;
  for (const double value : row) squares += (value - mean) * (value - mean);
  const double factor = 1 / std::sqrt(squares / count + epsilon);
  for (double& value : row) value = (value - mean) * factor;
}

template <bool kCentre>
void run(const Call& call) {
  const Shape& shape = call.input(0).shape;
  const size_t length = shape.elements(call.attributes.integer("axis"), shape.rank());
  const double epsilon = call.attributes.real("epsilon", kDefaultEpsilon);
  const std::span<double> values = load<double>(call, call.input(0));
  for (size_t first = 0; first < values.size(); first += length) {
    standardize(values.subspan(first, length), kCentre, epsilon);
  }
  const std::span<double> scale = load<double>(call, broadcast_to(call, call.input(1), shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] *= scale[i];
  if (call.has_input(2)) {
    const std::span<double> bias = load<double>(call, broadcast_to(call, call.input(2), shape));
    for (size_t i = 0; i < values.size(); ++i) values[i] += bias[i];
  }
  store(values, call.output());
}

Access access(const Node& node, size_t input, size_t axis) {
  if (input != 0) return broadcast_access(node, input, axis);
  const size_t first = node.attributes.integer("axis");
  return axis < first ? Access::same(axis) : Access::whole();
}

}  // namespace

void define_layer_normalization(OpSet& ops) {
  const std::vector<AttributeDef> attributes = {{"axis", Role::kAxes}, {"epsilon"}, {"stash_type"}};
  ops.add({
      .name = "LayerNormalization",
      .inputs = {2, 3},
      .outputs = {1, 3},
      .attributes = attributes,
      .profile = reduction_profile("Standardises the last axes, then scales and shifts them.",
                                   access, {"mean", "variance", "normalize", "scale and shift"}),
      .expand = expand_layer,
      .infer = infer,
      .run = run<true>,
  });
  ops.add({
      .name = "RMSNormalization",
      .inputs = {2, 2},
      .attributes = attributes,
      .profile =
          reduction_profile("Divides the last axes by their root mean square, and scales them.",
                            access, {"mean square", "normalize", "scale"}),
      .expand = expand_rms,
      .infer = infer,
      .run = run<false>,
  });
}

}  // namespace linnet::ops
