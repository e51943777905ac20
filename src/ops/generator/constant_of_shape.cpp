#include "ops/common/operator.h"

namespace linnet::ops {
namespace {

Values expand(Builder& builder, const SourceNode& source) {
  const Attributes& attributes = source.attributes;
  Value* value = attributes.has("value") ? builder.constant(attributes.tensor("value"))
                                         : builder.scalar(DType::kF32, 0);
  return {builder.add("Expand", {as_scalar(builder, value, "'value'")},
                      {{"shape", attributes.dims("shape")}})};
}

}  // namespace

void define_constant_of_shape(OpSet& ops) {
  ops.add({
      .name = "ConstantOfShape",
      .attributes = {{.name = "shape", .input = 0, .symbolic = true}, {"value"}},
      .profile = generator_profile("Fills a tensor of a given shape with one value."),
      .expand = expand,
  });
}

}  // namespace linnet::ops
