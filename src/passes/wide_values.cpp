#include "passes/wide_values.h"

namespace linnet::passes {

Value* cast_to(Builder& builder, Value* value, DType dtype) {
  return value->dtype == dtype ? value : builder.add("Cast", {value}, {{"to", onnx_code(dtype)}});
}

Value* WideValues::widened(Builder& builder, Value* value) {
  if (has_wide_form(value)) return value->producer->inputs[0];
  if (!value->constant) return cast_to(builder, value, DType::kF32);
  Value*& wide = wide_constants_[value];
  if (wide == nullptr) {
    wide = cast_to(builder, value, DType::kF32);
    value->constant->release_pages();
  }
  return wide;
}

Value* WideValues::narrowed(Builder& builder, Value* wide, DType dtype) {
  Value* narrow = cast_to(builder, wide, dtype);
  if (narrow != wide && narrow->producer != nullptr) pending_.push_back(narrow);
  return narrow;
}

void WideValues::rebuild(Patch& patch, Node& node, const Values& inputs) {
  patch.needs(node, Preservation::kRepresentation);
  const Values results = patch.add(*node.op, inputs, node.attributes, node.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    patch.replace(node.output(i), narrowed(patch, results[i], node.output(i)->dtype));
  }
}

bool WideValues::apply(Patch& patch) {
  const bool applied = patch.apply();
  if (applied) narrowed_.insert(pending_.begin(), pending_.end());
  pending_.clear();
  return applied;
}

}  // namespace linnet::passes
