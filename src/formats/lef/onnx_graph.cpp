// store_onnx: copies an ONNX model field by field, but for the elements of its tensors.
#include <array>
#include <protozero/pbf_reader.hpp>

#include "formats/lef/graph.h"
#include "formats/lef/tensor_list.h"
#include "formats/onnx/import.h"
#include "formats/onnx/library.h"
#include "formats/onnx/tensors.h"
#include "formats/onnx/wire.h"

namespace linnet::lef {
namespace {

enum class Message : uint8_t {
  kModel,
  kFunction,
  kGraph,
  kNode,
  kAttribute,
  kSparse,
  kInitializer,
  kTensor
};

// The fields of onnx.proto that lead to tensors.
struct Link {
  Message from;
  uint32_t field;
  Message to;
};

constexpr std::array<Link, 13> kLinks = {{
    {Message::kModel, 7, Message::kGraph},
    {Message::kModel, 25, Message::kFunction},
    {Message::kFunction, 7, Message::kNode},
    {Message::kFunction, 11, Message::kAttribute},
    {Message::kGraph, 1, Message::kNode},
    {Message::kGraph, 5, Message::kInitializer},
    {Message::kGraph, 15, Message::kSparse},
    {Message::kNode, 5, Message::kAttribute},
    {Message::kAttribute, 5, Message::kTensor},
    {Message::kAttribute, 6, Message::kGraph},
    {Message::kAttribute, 22, Message::kSparse},
    {Message::kSparse, 1, Message::kTensor},
    {Message::kSparse, 2, Message::kTensor},
}};

constexpr uint32_t kNodeOutput = 2;
constexpr size_t kLargestKeptAttribute = 1024;
constexpr int kMaxDepth = 3 * onnx::kMaxNesting + 8;  // a graph, a node and an attribute for each

const Link* find_link(Message from, uint32_t field) {
  for (const Link& link : kLinks) {
    if (link.from == from && link.field == field) return &link;
  }
  return nullptr;
}

void append_bytes_field(std::string& message, uint32_t number, std::string_view bytes) {
  onnx::begin_bytes_field(message, number, bytes.size());
  message += bytes;
}

// A TensorProto with external data, whose location is a name in the tensor index.
std::string reference_to(const onnx::TensorProto& tensor, std::string_view name) {
  enum : uint8_t { kKey = 1, kValue = 2, kExternalData = 13, kDataLocation = 14, kExternal = 1 };
  std::string message;
  for (const int64_t size : tensor.dims)
    onnx::append_integer_field(message, onnx::TensorProto::kDims, size);
  onnx::append_integer_field(message, onnx::TensorProto::kDataType, tensor.data_type);
  append_bytes_field(message, onnx::TensorProto::kName, tensor.name);
  std::string location;
  append_bytes_field(location, kKey, "location");
  append_bytes_field(location, kValue, name);
  append_bytes_field(message, kExternalData, location);
  onnx::append_integer_field(message, kDataLocation, kExternal);
  return message;
}

class Rewriter {
 public:
  Rewriter(const onnx::Storage& storage, std::string_view prefix, TensorList& tensors)
      : reader_(storage), prefix_(prefix), tensors_(tensors) {}

  // `output` is the first of the node that the message lies in.
  std::string rewrite(std::string_view message, Message kind, std::string_view output, int depth) {
    if (kind == Message::kInitializer || kind == Message::kTensor)
      return move_out(message, kind, output);
    if (depth > kMaxDepth) fail(ErrorCode::kModel, "its graphs are nested too deeply");
    if (kind == Message::kNode) {
      protozero::pbf_reader node(message.data(), message.size());
      if (node.next(kNodeOutput, protozero::pbf_wire_type::length_delimited))
        output = text_of(node);
    }
    std::string copy;
    for (protozero::pbf_reader fields(message.data(), message.size()); fields;) {
      const char* start = fields.data().data();
      fields.next();
      const Link* link = find_link(kind, fields.tag());
      if (link != nullptr && fields.has_wire_type(protozero::pbf_wire_type::length_delimited)) {
        append_bytes_field(copy, link->field,
                           rewrite(text_of(fields), link->to, output, depth + 1));
      } else {
        fields.skip();
        copy.append(start, fields.data().data());
      }
    }
    return copy;
  }

 private:
  static std::string_view text_of(protozero::pbf_reader& fields) {
    const protozero::data_view view = fields.get_view();
    return {view.data(), view.size()};
  }

  // Strings stay, since ONNX cannot make them external. So do the types that nothing can read.
  std::string move_out(std::string_view message, Message kind, std::string_view output) {
    const onnx::TensorProto tensor = onnx::TensorProto::parse(message);
    const bool is_initializer = kind == Message::kInitializer;
    const bool is_small =
        !is_initializer && !tensor.is_external && message.size() <= kLargestKeptAttribute;
    if (is_small || dtype_from_onnx(tensor.data_type).value_or(DType::kString) == DType::kString) {
      return std::string(message);
    }
    const std::string_view name = is_initializer || output.empty() ? tensor.name : output;
    try {
      return reference_to(tensor,
                          tensors_.add(reader_.read(tensor), fmt::format("{}{}", prefix_, name)));
    } catch (const Error& error) {
      throw error.within(fmt::format("the tensor '{}'", name));
    }
  }

  onnx::TensorReader reader_;
  std::string_view prefix_;
  TensorList& tensors_;
};

}  // namespace

GraphParts store_onnx(const OnnxSource& source, const ImportedModel* imported,
                      std::string_view prefix) {
  TensorList tensors;
  std::string model;
  try {
    onnx::ModelFile::parse(
        source.storage().bytes);  // which says what else it is, if it is no model
    model = Rewriter(source.storage(), prefix, tensors)
                .rewrite(source.storage().bytes, Message::kModel, {}, 0);
  } catch (const protozero::exception&) {
    throw onnx::WireError(false).within(source.name());
  } catch (const Error& error) {
    throw error.within(source.name());
  }
  if (imported != nullptr && imported->graph) tensors.find_uses(*imported->graph, prefix);
  return {{StoredGraph::Form::kOnnx, Bytes::of(std::move(model))}, tensors.take()};
}

}  // namespace linnet::lef
