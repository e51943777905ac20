#include "formats/onnx/signature.h"

#include <algorithm>

#include "base/error.h"
#include "formats/onnx/lists.h"
#include "formats/onnx/ports.h"
#include "formats/onnx/sparse.h"
#include "ir/outline.h"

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

}  // namespace

void check_operands(const Values& inputs, size_t output_count, const OpDef& op) {
  check_count(inputs.size(), op.inputs, "input");
  check_count(output_count, op.outputs, "output");
  const bool is_list = op.inputs.max == Arity::kMany && op.inputs.min > 0;
  for (size_t index = 0; index < inputs.size(); ++index) {
    if (inputs[index] == nullptr && (is_list || index < op.inputs.min)) {
      fail(ErrorCode::kModel, "input {} is left out, but is not optional", index);
    }
    if (inputs[index] != nullptr && inputs[index]->container && !op.takes_containers) {
      fail(ErrorCode::kModel, "input {} must be a tensor, but is of the kind '{}'", index,
           name_of(container_of(*inputs[index])));
    }
  }
}

void check_attribute(std::string_view name, const OpDef& op, const Attributes& earlier) {
  const AttributeDef* definition = op.find_attribute(name);
  if (definition == nullptr || definition->internal) {
    fail(ErrorCode::kNotImplemented, "the attribute '{}' is not supported", name);
  }
  if (earlier.has(name)) fail(ErrorCode::kModel, "the attribute '{}' is given twice", name);
}

void set_inputs(Builder& builder, const OpDef& op, const Values& inputs, SourceNode& source) {
  for (size_t position = 0; position < inputs.size(); ++position) {
    const auto attribute =
        std::ranges::find(op.attributes, static_cast<int>(position), &AttributeDef::input);
    if (attribute == op.attributes.end()) {
      source.inputs.push_back(inputs[position]);
    } else if (inputs[position] != nullptr) {
      if (source.attributes.has(attribute->name)) {
        fail(ErrorCode::kModel, "'{}' is both an attribute and an input", attribute->name);
      }
      source.attributes.set(attribute->name, list_of(builder, inputs[position], *attribute));
    }
  }
  while (!source.inputs.empty() && source.inputs.back() == nullptr) source.inputs.pop_back();
}

Value* result_at(const Values& results, size_t position) {
  if (position >= results.size() || results[position] == nullptr) {
    fail(ErrorCode::kNotImplemented, "output {} is not supported", position);
  }
  return results[position];
}

void check_subgraph_inputs(const Subgraph& subgraph, const Values& inputs) {
  if (inputs.size() == subgraph.input_count()) return;
  fail(ErrorCode::kModel, "its graph has {} inputs, but should have {}", subgraph.input_count(),
       inputs.size());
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
    case kSparseTensor:
      return read_dense(tensors, TensorProto::parse_sparse(attribute.bytes));
    case kType: {
      const DeclaredPort type = declare_input(ValueInfoProto::parse_type(attribute.bytes));
      return std::make_shared<OutlineAttribute>(outline_of(type));
    }
    case kGraph:
    case kOther:
      break;
  }
  fail(ErrorCode::kNotImplemented, "lists of tensors, graphs and types are not supported");
}

}  // namespace linnet::onnx
