#include "base/strings.h"
#include "ops/common/lookup.h"

namespace linnet::ops {
namespace {

Constant value_of(const Attributes& attributes) {
  if (attributes.entries().size() != 1) {
    fail(ErrorCode::kModel, "it must have exactly one value attribute, not {}",
         attributes.entries().size());
  }
  if (attributes.has("value_float")) {
    return Constant(Tensor::floats({}, {attributes.real("value_float", 0)}));
  }
  if (attributes.has("value_int")) {
    return Constant(Tensor::integers({}, {attributes.integer("value_int")}));
  }
  if (attributes.has("value_floats")) {
    const std::vector<float>& values = attributes.reals("value_floats");
    return Constant(Tensor::floats({std::ssize(values)}, values));
  }
  if (attributes.has("value_ints")) {
    const std::vector<int64_t> values = attributes.integers("value_ints");
    return Constant(Tensor::integers({std::ssize(values)}, values));
  }
  if (attributes.has("value_string")) {
    String string = String::of(attributes.text("value_string", ""));
    return Constant(Tensor::copy_of({DType::kString, {}, &string}));
  }
  if (attributes.has("value_strings"))
    return Constant(string_tensor(attributes.texts("value_strings")));
  return attributes.tensor(attributes.has("sparse_value") ? "sparse_value" : "value");
}

Values expand(Builder& builder, const SourceNode& source) {
  return {builder.constant(value_of(source.attributes))};
}

}  // namespace

void define_constant(OpSet& ops) {
  ops.add({
      .name = "Constant",
      .inputs = {0, 0},
      .attributes = {{"value"},
                     {"sparse_value"},
                     {"value_float"},
                     {"value_floats"},
                     {"value_int"},
                     {"value_ints"},
                     {"value_string"},
                     {"value_strings"}},
      .profile = generator_profile("Gives a tensor that is stored in the model."),
      .expand = expand,
  });
}

}  // namespace linnet::ops
