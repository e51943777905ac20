// The messages of onnx.proto, as far as they matter for inference. All views point into the file.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/declared_shape.h"

namespace linnet::onnx {

using KeyValue = std::pair<std::string_view, std::string_view>;

struct TensorProto {
  // The fields that are also written.
  static constexpr uint32_t kDims = 1;
  static constexpr uint32_t kDataType = 2;
  static constexpr uint32_t kName = 8;
  static constexpr uint32_t kRawData = 9;

  std::string_view name;
  int64_t data_type = 0;
  std::vector<int64_t> dims;
  std::optional<std::string_view> raw_data;
  bool is_external = false;
  std::vector<KeyValue> external_data;
  std::string_view message;  // all of it: the typed fields are decoded only on use
  bool is_sparse = false;    // then `message` is a SparseTensorProto, and holds the elements

  static TensorProto parse(std::string_view message);
  static TensorProto parse_sparse(std::string_view message);
};

struct SparseTensorProto {
  TensorProto values;
  TensorProto indices;
  std::vector<int64_t> dims;

  static SparseTensorProto parse(std::string_view message);
};

struct AttributeProto {
  enum class Type : uint8_t {
    kFloat,
    kInt,
    kString,
    kTensor,
    kFloats,
    kInts,
    kStrings,
    kGraph,
    kSparseTensor,
    kType,
    kOther
  };

  std::string_view name;
  Type type = Type::kOther;
  float real = 0;
  int64_t integer = 0;
  std::string_view bytes;  // a string, or the message of a tensor, a graph or a type
  std::vector<float> reals;
  std::vector<int64_t> integers;
  std::vector<std::string_view> strings;
  std::string_view reference;  // in a function: the attribute of its caller that this stands for

  static AttributeProto parse(std::string_view message);
};

struct NodeProto {
  std::string_view name;  // its first output's, if the file gives none
  std::string_view op_type;
  std::string_view domain;               // empty for the default one
  std::string_view overload;             // which of the functions of that name it calls
  std::vector<std::string_view> inputs;  // an empty name is one left out; the last is not empty
  std::vector<std::string_view> outputs;
  std::vector<std::string_view> attributes;  // AttributeProto messages
  std::vector<std::string_view> graphs;      // the GraphProto messages in those

  std::string qualified_type() const;  // "Conv", or "com.microsoft.FusedConv"
  std::string label() const;           // "Conv '/dec/conv_pre'"
};

struct ValueInfoProto {
  std::string_view name;
  std::string container;  // "sequence", "sequence of map", ...; empty for a dense tensor
  int64_t data_type = 0;  // these two are of the tensors within any container
  DeclaredShape shape;

  static ValueInfoProto parse_type(std::string_view message);  // a TypeProto
};

struct GraphProto {
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<ValueInfoProto> inputs;            // without those that have an initializer
  std::vector<ValueInfoProto> defaulted_inputs;  // those that have one
  std::vector<ValueInfoProto> outputs;

  static GraphProto parse(std::string_view message);
};

struct OpsetProto {
  std::string_view domain;  // empty for the default one
  int64_t version = 0;
};

struct FunctionProto {
  std::string_view name;
  std::string_view domain;
  std::string_view overload;
  GraphProto graph;                        // its inputs and outputs have only names
  std::vector<std::string_view> defaults;  // AttributeProto messages
  std::vector<OpsetProto> opsets;

  static FunctionProto parse(std::string_view message);
};

struct ModelProto {
  int64_t ir_version = 0;
  std::string_view producer_name;
  std::string_view producer_version;
  std::vector<OpsetProto> opsets;
  std::vector<KeyValue> metadata;
  std::optional<std::string_view> graph;    // a GraphProto
  std::vector<std::string_view> functions;  // FunctionProto messages

  static ModelProto parse(std::string_view message);
};

}  // namespace linnet::onnx
