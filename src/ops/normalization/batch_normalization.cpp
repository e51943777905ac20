// BatchNormalization becomes a Mul and an Add. With constant statistics their operands fold, and a
// convolution in front then takes both into its weights.
#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

struct Statistics {
  Value* mean;
  Value* variance;
};

// The input's shape, with 1 for each axis along which the statistics do not vary.
Dims statistics_shape(const SourceNode& source) {
  const Value& input = *source.inputs[0];
  const bool per_channel = source.attributes.integer("spatial", 1) != 0;
  Dims shape = input.shape;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axis == 0 || (axis > 1 && per_channel)) shape[axis] = 1;
  }
  return shape;
}

Statistics measure_batch(Builder& builder, Value* input, const Dims& shape) {
  Dims axes;
  for (const int64_t axis : all_axes(shape.size())) {
    if (shape[axis] == 1) axes.emplace_back(axis);
  }
  Value* mean = builder.add("ReduceMean", {input}, {{"axes", axes}});
  Value* centred = builder.add("Sub", {input, mean});
  Value* squares = builder.add("Mul", {centred, centred});
  return {mean, builder.add("ReduceMean", {squares}, {{"axes", axes}})};
}

Value* blend(Builder& builder, Value* running, Value* current, double momentum) {
  Value* kept = builder.add("Mul", {running, builder.scalar(running->dtype, momentum)});
  Value* added = builder.add("Mul", {current, builder.scalar(running->dtype, 1 - momentum)});
  return builder.add("Add", {kept, added});
}

bool wants_statistics(const SourceNode& source) {
  return source.wants(1) || source.wants(2) || source.wants(3) || source.wants(4);
}

Values expand(Builder& builder, const SourceNode& source) {
  const Attributes& attributes = source.attributes;
  for (size_t index = 0; index < 5; ++index) {
    const DType dtype = required_input(source, index)->dtype;
    if (!is_float(dtype)) {
      fail(ErrorCode::kModel, "input {} is {}, but must be a floating-point type", index,
           name_of(dtype));
    }
  }
  check_rank_at_least(*source.inputs[0], 1, "the input");
  const DType dtype = source.inputs[0]->dtype == DType::kF64 ? DType::kF64 : DType::kF32;
  const Dims shape = statistics_shape(source);
  const auto parameter = [&](size_t index) {
    builder.require_equal(product(source.inputs[index]->shape), product(shape),
                          fmt::format("input {} does not match the input's channels", index));
    return reshape(builder, cast(builder, source.inputs[index], dtype), shape);
  };
  // Before opset 14, only the number of outputs tells.
  const bool training =
      source.opset >= 14 ? attributes.integer("training_mode", 0) != 0 : wants_statistics(source);

  Value* input = cast(builder, source.inputs[0], dtype);
  const Statistics given = {parameter(3), parameter(4)};
  const Statistics used = training ? measure_batch(builder, input, shape) : given;
  Value* epsilon = builder.scalar(dtype, attributes.real("epsilon", 1e-5F));
  Value* deviation = builder.add("Sqrt", {builder.add("Add", {used.variance, epsilon})});
  Value* factor = builder.add("Div", {parameter(1), deviation});
  Value* shift = builder.add("Sub", {parameter(2), builder.add("Mul", {used.mean, factor})});
  Value* result = builder.add("Add", {builder.add("Mul", {input, factor}), shift});
  Values outputs = {cast(builder, result, source.inputs[0]->dtype)};
  if (!training) return outputs;

  const double momentum = attributes.real("momentum", 0.9F);
  const Value& like = *source.inputs[3];
  for (Value* statistic :
       {blend(builder, given.mean, used.mean, momentum),
        blend(builder, given.variance, used.variance, momentum), used.mean, used.variance}) {
    if (outputs.size() == source.output_count) break;
    outputs.push_back(reshape(builder, cast(builder, statistic, like.dtype), like.shape));
  }
  return outputs;
}

}  // namespace

void define_batch_normalization(OpSet& ops) {
  ops.add({
      .name = "BatchNormalization",
      .inputs = {5, 5},
      .outputs = {1, 5},
      .attributes = {{"epsilon"}, {"momentum"}, {"spatial"}, {"training_mode"}},
      .profile = reduction_profile(
          "Standardises each channel by given statistics, or in training by the batch's.", nullptr,
          {"mean", "variance", "scale", "shift"}),
      .expand = expand,
  });
}

}  // namespace linnet::ops
