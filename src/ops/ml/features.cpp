// The operators of classical machine learning that prepare features and labels.
#include <algorithm>
#include <memory>
#include <string>

#include "ops/common/lookup.h"

namespace linnet::ops {
namespace {

// The one attribute whose name is `role`, and then the kind of its elements.
Tensor list_of(const Attributes& attributes, const std::string& role) {
  std::vector<Tensor> lists;
  if (attributes.has(role + "_tensor")) lists.push_back(attributes.tensor(role + "_tensor").load());
  if (attributes.has(role + "_strings")) {
    lists.push_back(string_tensor(attributes.texts(role + "_strings")));
  }
  if (attributes.has(role + "_floats")) {
    const std::vector<float>& reals = attributes.reals(role + "_floats");
    lists.push_back(Tensor::floats({std::ssize(reals)}, reals));
  }
  if (attributes.has(role + "_int64s")) {
    const std::vector<int64_t> integers = attributes.integers(role + "_int64s");
    lists.push_back(Tensor::integers({std::ssize(integers)}, integers));
  }
  if (lists.size() != 1) {
    fail(ErrorCode::kModel, "it must have one list of {}, not {}", role, lists.size());
  }
  return lists[0];
}

// A list with one element.
Value* default_of(Builder& builder, const Attributes& attributes, DType dtype) {
  if (attributes.has("default_tensor")) {
    Value* given = builder.constant(attributes.tensor("default_tensor"));
    return reshape(builder, as_scalar(builder, given, "'default_tensor'"), {1});
  }
  if (dtype == DType::kString) {
    return builder.constant(
        string_tensor({std::string(attributes.text("default_string", "_Unused"))}));
  }
  const Tensor number = is_float(dtype)
                            ? Tensor::floats({1}, {attributes.real("default_float", -0.0F)})
                            : Tensor::integers({1}, {attributes.integer("default_int64", -1)});
  return cast(builder, builder.constant(number), dtype);
}

// The first version maps between a list of classes and their positions, in either direction.
std::pair<Tensor, Tensor> keys_and_values(const SourceNode& source) {
  const Attributes& attributes = source.attributes;
  if (!attributes.has("classes_strings")) {
    return {list_of(attributes, "keys"), list_of(attributes, "values")};
  }
  const Tensor classes = list_of(attributes, "classes");
  const Tensor positions = Tensor::integers(classes.shape, all_axes(classes.elements()));
  if (source.inputs[0]->dtype == DType::kString) return {classes, positions};
  return {positions, classes};
}

Values expand_label_encoder(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  const auto [keys, values] = keys_and_values(source);
  if (keys.dtype != input->dtype) {
    fail(ErrorCode::kModel, "the input is {}, but the keys are {}", name_of(input->dtype),
         name_of(keys.dtype));
  }
  if (keys.elements() != values.elements()) {
    fail(ErrorCode::kModel, "it has {} keys, but {} values", keys.elements(), values.elements());
  }
  Value* table = builder.add("Concat",
                             {reshape(builder, builder.constant(values), {values.elements()}),
                              default_of(builder, source.attributes, values.dtype)},
                             {{"axis", int64_t{0}}});
  Value* positions = builder.add("FindKeys", {input}, {{"keys", std::make_shared<KeyTable>(keys)}});
  return {builder.add("Gather", {table, positions}, {{"axis", int64_t{0}}})};
}

void find_keys(const Call& call) {
  call.attributes.object<KeyTable>("keys").find(call.input(0), call.output().as<int64_t>());
}

Values expand_binarizer(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  // The threshold may be a fraction even if the input is not.
  const DType compared = input->dtype == DType::kF32 ? DType::kF32 : DType::kF64;
  if (!is_float(input->dtype) && !is_integer(input->dtype)) {
    fail(ErrorCode::kModel, "input 0 is {}, but must be a number type", name_of(input->dtype));
  }
  Value* threshold = builder.scalar(compared, source.attributes.real("threshold", 0));
  return {cast(builder, builder.add("Greater", {cast(builder, input, compared), threshold}),
               input->dtype)};
}

// A vector gives a matrix of one row.
Values expand_feature_extractor(Builder& builder, const SourceNode& source) {
  Value* input = required_input(source, 0);
  Value* indices = required_input(source, 1);
  check_rank_at_least(*input, 1, "the input");
  if (input->rank() == 1) input = reshape(builder, input, {1, input->shape[0]});
  return {builder.add("Gather", {input, reshape(builder, indices, {product(indices->shape)})},
                      {{"axis", std::ssize(input->shape) - 1}})};
}

}  // namespace

void define_features(OpSet& ops) {
  ops.add({
      .name = "FindKeys",
      .internal = true,
      .attributes = {{"keys"}},
      .profile = {.possible_primitives = {"hash_lookup"},
                  .pipeline = {"look up"},
                  .summary = "Gives each element's position in a list of keys."},
      .infer = [](ShapeRule& rule) { rule.set_output(0, DType::kI64, rule.input(0).shape); },
      .run = find_keys,
  });
  ops.add({
      .name = "ai.onnx.ml.LabelEncoder",
      .attributes = {{"classes_strings"},
                     {"default_float"},
                     {"default_int64"},
                     {"default_string"},
                     {"default_tensor"},
                     {"keys_floats"},
                     {"keys_int64s"},
                     {"keys_strings"},
                     {"keys_tensor"},
                     {"values_floats"},
                     {"values_int64s"},
                     {"values_strings"},
                     {"values_tensor"}},
      .profile = pointwise_profile("Replaces each key by its value."),
      .expand = expand_label_encoder,
  });
  ops.add({
      .name = "ai.onnx.ml.Binarizer",
      .attributes = {{"threshold"}},
      .profile = pointwise_profile("Gives 1 above a threshold, and 0 elsewhere."),
      .expand = expand_binarizer,
  });
  ops.add({
      .name = "ai.onnx.ml.ArrayFeatureExtractor",
      .inputs = {2, 2},
      .profile = movement_profile("Picks elements along the last axis."),
      .expand = expand_feature_extractor,
  });
}

}  // namespace linnet::ops
