#include "base/strings.h"
#include "ops/common/containers.h"
#include "ops/common/operands.h"

namespace linnet::ops {
namespace {

Tensor keys_of(const Attributes& attributes) {
  if (attributes.has("classlabels_int64s") == attributes.has("classlabels_strings")) {
    fail(ErrorCode::kModel, "it must have either 'classlabels_int64s' or 'classlabels_strings'");
  }
  if (attributes.has("classlabels_int64s")) {
    const std::vector<int64_t> labels = attributes.integers("classlabels_int64s");
    return Tensor::integers({std::ssize(labels)}, labels);
  }
  const std::vector<std::string>& labels = attributes.texts("classlabels_strings");
  Tensor keys(DType::kString, {std::ssize(labels)});
  for (size_t i = 0; i < labels.size(); ++i) keys.as<String>()[i] = String::of(labels[i]);
  return keys;
}

Values expand(Builder& builder, const SourceNode& source) {
  Value* values = required_input(source, 0);
  if (values->dtype != DType::kF32 || values->rank() < 1 || values->rank() > 2) {
    fail(ErrorCode::kModel, "the input must be float32, with 1 or 2 axes");
  }
  if (values->rank() == 1) values = reshape(builder, values, {1, values->shape[0]});
  Value* keys = builder.constant(keys_of(source.attributes));
  builder.require_equal(values->shape[1], keys->shape[0], "there must be a label for each column");
  return {builder.add("ai.onnx.ml.ZipMap", {keys, values})};
}

void infer(ShapeRule& rule) {
  require_shape(rule, 0, {shape_of_rank(rule, 1, 2, "the values")[1]}, "the keys");
  const DType keys = rule.input(0).dtype;
  if ((keys != DType::kI64 && keys != DType::kString) || rule.input(1).dtype != DType::kF32) {
    fail(ErrorCode::kModel, "maps have int64 or string keys, and float32 values");
  }
  set_output(rule, 0, {Container::kMaps, DType::kF32, Outline::Rank::kMixed});
}

void run(const Call& call) {
  sequence_of(call.output()) =
      Sequence({Tensor::copy_of(call.input(0)), Tensor::copy_of(call.input(1))}, Container::kMaps);
}

}  // namespace

void define_zip_map(OpSet& ops) {
  ops.add({
      .name = "ai.onnx.ml.ZipMap",
      .attributes = {{"classlabels_int64s"}, {"classlabels_strings"}},
      .profile = container_profile("Makes a map from labels to scores of each row."),
      .expand = expand,
      .infer = infer,
      .run = run,
  });
}

}  // namespace linnet::ops
