// The field numbers are those of onnx.proto.
#include "formats/onnx/proto.h"

#include <array>
#include <unordered_set>

#include "formats/onnx/wire.h"

namespace linnet::onnx {
namespace {

std::string_view canonical_domain(std::string_view domain) {
  return domain == "ai.onnx" ? std::string_view() : domain;
}

KeyValue parse_key_value(std::string_view message) {
  enum : uint8_t { kKey = 1, kValue = 2 };
  KeyValue entry;
  for (Fields field(message); field.next();) {
    if (field.number() == kKey) entry.first = field.bytes();
    if (field.number() == kValue) entry.second = field.bytes();
  }
  return entry;
}

OpsetProto parse_opset(std::string_view message) {
  enum : uint8_t { kDomain = 1, kVersion = 2 };
  OpsetProto opset;
  for (Fields field(message); field.next();) {
    if (field.number() == kDomain) opset.domain = canonical_domain(field.bytes());
    if (field.number() == kVersion) opset.version = field.integer();
  }
  return opset;
}

DeclaredSize parse_dimension(std::string_view message) {
  enum : uint8_t { kValue = 1, kParam = 2 };
  DeclaredSize size;
  for (Fields field(message); field.next();) {
    if (field.number() == kValue && field.integer() >= 0) size = {field.integer(), {}};
    if (field.number() == kParam) size = DeclaredSize::open(field.bytes());
  }
  return size;
}

DeclaredShape parse_shape(std::string_view message) {
  enum : uint8_t { kDim = 1 };
  DeclaredShape shape{.has_rank = true};
  for (Fields field(message); field.next();) {
    if (field.number() == kDim) shape.sizes.push_back(parse_dimension(field.bytes()));
  }
  return shape;
}

void parse_tensor_type(std::string_view message, ValueInfoProto& info) {
  enum : uint8_t { kElementType = 1, kShape = 2 };
  for (Fields field(message); field.next();) {
    if (field.number() == kElementType) info.data_type = field.integer();
    if (field.number() == kShape) info.shape = parse_shape(field.bytes());
  }
}

// The last field of that number, or nothing.
std::string_view bytes_field(std::string_view message, uint32_t number) {
  std::string_view bytes;
  for (Fields field(message); field.next();) {
    if (field.number() == number) bytes = field.bytes();
  }
  return bytes;
}

// Reads one level of a TypeProto. Gives the type within it, if it is a container.
std::string_view parse_type_level(std::string_view message, ValueInfoProto& info) {
  enum : uint8_t { kTensor = 1, kSequence = 4, kMap = 5, kSparse = 8, kOptional = 9 };
  enum : uint8_t { kElementType = 1, kValueType = 2 };
  const auto enter = [&](std::string_view kind, std::string_view inner) {
    info.container += fmt::format("{}{}", info.container.empty() ? "" : " of ", kind);
    return inner;
  };
  for (Fields field(message); field.next();) {
    const uint32_t number = field.number();
    if (number == kTensor) parse_tensor_type(field.bytes(), info);
    if (number == kSequence) return enter("sequence", bytes_field(field.bytes(), kElementType));
    if (number == kOptional) return enter("optional", bytes_field(field.bytes(), kElementType));
    if (number == kMap) return enter("map", bytes_field(field.bytes(), kValueType));
    if (number == kSparse) return enter("sparse tensor", {});
  }
  return {};
}

ValueInfoProto parse_value_info(std::string_view message) {
  enum : uint8_t { kName = 1, kType = 2 };
  ValueInfoProto info = ValueInfoProto::parse_type(bytes_field(message, kType));
  info.name = bytes_field(message, kName);
  return info;
}

void drop_trailing_empty(std::vector<std::string_view>& names) {
  while (!names.empty() && names.back().empty()) names.pop_back();
}

void append_graphs(std::string_view attribute, std::vector<std::string_view>& graphs) {
  enum : uint8_t { kGraph = 6, kGraphs = 11 };
  for (Fields field(attribute); field.next();) {
    if (field.number() == kGraph || field.number() == kGraphs) graphs.push_back(field.bytes());
  }
}

NodeProto parse_node(std::string_view message) {
  enum : uint8_t { kInput = 1, kOutput = 2, kName = 3, kOpType = 4, kAttribute = 5, kDomain = 7 };
  constexpr uint32_t kOverload = 8;
  NodeProto node;
  for (Fields field(message); field.next();) {
    const uint32_t number = field.number();
    if (number == kInput) node.inputs.push_back(field.bytes());
    if (number == kOutput) node.outputs.push_back(field.bytes());
    if (number == kName) node.name = field.bytes();
    if (number == kOpType) node.op_type = field.bytes();
    if (number == kAttribute) node.attributes.push_back(field.bytes());
    if (number == kDomain) node.domain = canonical_domain(field.bytes());
    if (number == kOverload) node.overload = field.bytes();
  }
  for (const std::string_view attribute : node.attributes) append_graphs(attribute, node.graphs);
  if (node.op_type.empty()) throw WireError(false);
  drop_trailing_empty(node.inputs);
  drop_trailing_empty(node.outputs);
  if (node.name.empty() && !node.outputs.empty()) node.name = node.outputs.front();
  return node;
}

// AttributeProto.AttributeType.
AttributeProto::Type attribute_type(int64_t code) {
  using enum AttributeProto::Type;
  constexpr std::array kTypes = {kOther, kFloat,   kInt,   kString, kTensor,       kGraph, kFloats,
                                 kInts,  kStrings, kOther, kOther,  kSparseTensor, kOther, kType};
  return code >= 0 && code < std::ssize(kTypes) ? kTypes[static_cast<size_t>(code)] : kOther;
}

}  // namespace

TensorProto TensorProto::parse(std::string_view message) {
  enum : uint8_t { kExternalData = 13, kDataLocation = 14 };
  TensorProto tensor{.message = message};
  for (Fields field(message); field.next();) {
    const uint32_t number = field.number();
    if (number == kDims) field.append_to(tensor.dims);
    if (number == kDataType) tensor.data_type = field.integer();
    if (number == kName) tensor.name = field.bytes();
    if (number == kRawData) tensor.raw_data = field.bytes();
    if (number == kExternalData) tensor.external_data.push_back(parse_key_value(field.bytes()));
    if (number == kDataLocation) tensor.is_external = field.integer() != 0;
  }
  return tensor;
}

TensorProto TensorProto::parse_sparse(std::string_view message) {
  SparseTensorProto sparse = SparseTensorProto::parse(message);
  return {.name = sparse.values.name,
          .data_type = sparse.values.data_type,
          .dims = std::move(sparse.dims),
          .message = message,
          .is_sparse = true};
}

SparseTensorProto SparseTensorProto::parse(std::string_view message) {
  enum : uint8_t { kValues = 1, kIndices, kDims };
  SparseTensorProto sparse;
  for (Fields field(message); field.next();) {
    if (field.number() == kValues) sparse.values = TensorProto::parse(field.bytes());
    if (field.number() == kIndices) sparse.indices = TensorProto::parse(field.bytes());
    if (field.number() == kDims) field.append_to(sparse.dims);
  }
  return sparse;
}

ValueInfoProto ValueInfoProto::parse_type(std::string_view message) {
  constexpr int kMaxLevels = 4;  // more than any type that is supported has
  ValueInfoProto info;
  for (int level = 0; level < kMaxLevels; ++level) message = parse_type_level(message, info);
  return info;
}

AttributeProto AttributeProto::parse(std::string_view message) {
  enum : uint8_t { kName = 1, kF, kI, kS, kT, kG, kFloats, kInts, kStrings };
  enum : uint8_t { kTypeProto = 14, kType = 20, kReference, kSparse };
  AttributeProto attribute;
  int64_t stated_type = 0;
  int64_t implied_type = 0;
  for (Fields field(message); field.next();) {
    const uint32_t number = field.number();
    if (number == kName) attribute.name = field.bytes();
    if (number == kType) stated_type = field.integer();
    if (number == kF) attribute.real = field.real();
    if (number == kI) attribute.integer = field.integer();
    if (number == kS || number == kT || number == kG) attribute.bytes = field.bytes();
    if (number == kTypeProto || number == kSparse) attribute.bytes = field.bytes();
    if (number == kReference) attribute.reference = field.bytes();
    if (number == kFloats) field.append_to(attribute.reals);
    if (number == kInts) field.append_to(attribute.integers);
    if (number == kStrings) attribute.strings.push_back(field.bytes());
    // The oldest files state no type. Each type's code is one less than its field's number.
    if (number >= kF && number <= kStrings) implied_type = number - 1;
  }
  attribute.type = attribute_type(stated_type != 0 ? stated_type : implied_type);
  return attribute;
}

std::string NodeProto::qualified_type() const {
  return domain.empty() ? std::string(op_type) : fmt::format("{}.{}", domain, op_type);
}

std::string NodeProto::label() const { return fmt::format("{} '{}'", op_type, name); }

GraphProto GraphProto::parse(std::string_view message) {
  enum : uint8_t { kNode = 1, kInitializer = 5, kInput = 11, kOutput = 12, kSparse = 15 };
  GraphProto graph;
  for (Fields field(message); field.next();) {
    const uint32_t number = field.number();
    if (number == kNode) graph.nodes.push_back(parse_node(field.bytes()));
    if (number == kInitializer) graph.initializers.push_back(TensorProto::parse(field.bytes()));
    if (number == kInput) graph.inputs.push_back(parse_value_info(field.bytes()));
    if (number == kOutput) graph.outputs.push_back(parse_value_info(field.bytes()));
    if (number == kSparse) graph.initializers.push_back(TensorProto::parse_sparse(field.bytes()));
  }

  std::unordered_set<std::string_view> initialized;
  for (const TensorProto& tensor : graph.initializers) initialized.insert(tensor.name);
  for (ValueInfoProto& input : std::exchange(graph.inputs, {})) {
    (initialized.contains(input.name) ? graph.defaulted_inputs : graph.inputs)
        .push_back(std::move(input));
  }
  return graph;
}

FunctionProto FunctionProto::parse(std::string_view message) {
  enum : uint8_t { kName = 1, kInput = 4, kOutput, kNode = 7, kOpset = 9, kDomain, kDefault };
  constexpr uint32_t kOverload = 13;
  FunctionProto function;
  for (Fields field(message); field.next();) {
    const uint32_t number = field.number();
    if (number == kName) function.name = field.bytes();
    if (number == kInput) function.graph.inputs.push_back({field.bytes()});
    if (number == kOutput) function.graph.outputs.push_back({field.bytes()});
    if (number == kNode) function.graph.nodes.push_back(parse_node(field.bytes()));
    if (number == kOpset) function.opsets.push_back(parse_opset(field.bytes()));
    if (number == kDomain) function.domain = canonical_domain(field.bytes());
    if (number == kDefault) function.defaults.push_back(field.bytes());
    if (number == kOverload) function.overload = field.bytes();
  }
  return function;
}

ModelProto ModelProto::parse(std::string_view message) {
  enum : uint8_t { kIrVersion = 1, kProducer, kVersion, kGraph = 7, kOpset, kMetadata = 14 };
  constexpr uint32_t kFunction = 25;
  ModelProto model;
  for (Fields field(message); field.next();) {
    const uint32_t number = field.number();
    if (number == kIrVersion) model.ir_version = field.integer();
    if (number == kProducer) model.producer_name = field.bytes();
    if (number == kVersion) model.producer_version = field.bytes();
    if (number == kGraph) model.graph = field.bytes();
    if (number == kOpset) model.opsets.push_back(parse_opset(field.bytes()));
    if (number == kMetadata) model.metadata.push_back(parse_key_value(field.bytes()));
    if (number == kFunction) model.functions.push_back(field.bytes());
  }
  return model;
}

}  // namespace linnet::onnx
