#include "formats/onnx/signature.h"

#include "base/error.h"

namespace linnet::onnx {
namespace {

void check_count(size_t count, Arity arity, std::string_view noun) {
  if (count >= arity.min && count <= arity.max) return;
  std::string expected = std::to_string(arity.min);
  if (arity.max == Arity::kMany) {
    expected += " or more";
  } else if (arity.max > arity.min) {
    expected += fmt::format(" to {}", arity.max);
  }
  fail(ErrorCode::kModel, "it has {} {}{}, but should have {}", count, noun, count == 1 ? "" : "s",
       expected);
}

Attribute read_attribute(const AttributeProto& attribute, TensorReader& tensors) {
  using enum AttributeProto::Type;
  switch (attribute.type) {
    case kFloat:
      return attribute.real;
    case kInt:
      return attribute.integer;
    case kString:
      return std::string(attribute.bytes);
    case kTensor:
      return tensors.read(TensorProto::parse(attribute.bytes));
    case kFloats:
      return attribute.reals;
    case kInts:
      return to_dims(attribute.integers);
    case kStrings:
      return std::vector<std::string>(attribute.strings.begin(), attribute.strings.end());
    case kOther:
      break;
  }
  fail(ErrorCode::kNotImplemented, "only numbers, strings and dense tensors are supported");
}

}  // namespace

void check_arity(const NodeProto& node, const OpDef& op) {
  check_count(node.inputs.size(), op.inputs, "input");
  check_count(node.outputs.size(), op.outputs, "output");
  const size_t required = op.inputs.max == Arity::kMany ? node.inputs.size() : op.inputs.min;
  for (size_t index = 0; index < required; ++index) {
    if (node.inputs[index].empty()) {
      fail(ErrorCode::kModel, "input {} is left out, but is not optional", index);
    }
  }
}

Attributes read_attributes(const NodeProto& node, const OpDef& op, TensorReader& tensors) {
  Attributes attributes;
  for (const std::string_view message : node.attributes) {
    const AttributeProto attribute = AttributeProto::parse(message);
    const AttributeDef* definition = op.find_attribute(attribute.name);
    if (definition == nullptr || definition->internal) {
      fail(ErrorCode::kNotImplemented, "the attribute '{}' is not supported", attribute.name);
    }
    if (attributes.has(attribute.name)) {
      fail(ErrorCode::kModel, "the attribute '{}' is given twice", attribute.name);
    }
    try {
      attributes.set(attribute.name, read_attribute(attribute, tensors));
    } catch (const Error& error) {
      throw error.within(fmt::format("attribute '{}'", attribute.name));
    }
  }
  return attributes;
}

}  // namespace linnet::onnx
