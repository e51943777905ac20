#include "ir/op_def.h"

#include <algorithm>

#include "base/error.h"

namespace linnet {

bool SourceNode::wants(size_t output) const {
  return output < output_count && !std::ranges::binary_search(unnamed_outputs, output);
}

const AttributeDef* OpDef::find_attribute(std::string_view attribute) const {
  const auto found = std::ranges::find(attributes, attribute, &AttributeDef::name);
  return found == attributes.end() ? nullptr : &*found;
}

void OpSet::add(OpDef op) {
  const auto position = std::ranges::lower_bound(ops_, op.name, {}, &OpDef::name);
  if (position != ops_.end() && position->name == op.name) {
    fail(ErrorCode::kInvalidArgument, "the operator {} is defined twice", op.name);
  }
  ops_.insert(position, std::move(op));
}

const OpDef* OpSet::find(std::string_view name) const {
  const auto position = std::ranges::lower_bound(ops_, name, {}, &OpDef::name);
  return position != ops_.end() && position->name == name ? &*position : nullptr;
}

const OpDef& OpSet::get(std::string_view name) const {
  const OpDef* op = find(name);
  if (op == nullptr) fail(ErrorCode::kNotImplemented, "the operator {} is unknown", name);
  return *op;
}

}  // namespace linnet
