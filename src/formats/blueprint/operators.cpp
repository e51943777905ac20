#include "formats/blueprint/operators.h"

#include "base/suggest.h"

namespace linnet::blueprint {

const Operator& operator_named(std::string_view name) {
  const auto families = {dense_operators(), convolution_operators(),
                         image_operators(), elementwise_operators(),
                         shape_operators(), quantization_operators()};
  for (const std::span<const Operator> family : families) {
    for (const Operator& op : family) {
      if (op.name == name) return op;
    }
  }
  if (name == "Shape" || name == "Size" || name == "TopK") {
    fail(ErrorCode::kNotImplemented,
         "blueprints reserve this operator's name, but give it no meaning; export the model to "
         "ONNX");
  }
  std::vector<std::string> names;
  for (const std::span<const Operator> family : families) {
    for (const Operator& op : family) names.emplace_back(op.name);
  }
  const std::string suggestion = did_you_mean(name, names);
  fail(ErrorCode::kNotImplemented, "the operator is unknown; {}",
       suggestion.empty() ? "docs/blueprints.md lists the known ones" : suggestion);
}

}  // namespace linnet::blueprint
