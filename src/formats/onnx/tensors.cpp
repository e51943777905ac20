#include "formats/onnx/tensors.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "formats/onnx/external_path.h"
#include "formats/onnx/wire.h"

namespace linnet::onnx {
namespace {

struct ForeignType {
  int64_t data_type;
  std::string_view name;
  int64_t bits;
};

constexpr std::array<ForeignType, 16> kForeignTypes = {{
    {0, "undefined", 0},
    {8, "string", 0},
    {14, "complex64", 64},
    {15, "complex128", 128},
    {17, "float8e4m3fn", 8},
    {18, "float8e4m3fnuz", 8},
    {19, "float8e5m2", 8},
    {20, "float8e5m2fnuz", 8},
    {21, "uint4", 4},
    {22, "int4", 4},
    {23, "float4e2m1", 4},
    {24, "float8e8m0", 8},
    {25, "uint2", 2},
    {26, "int2", 2},
    {27, "float6e2m3", 6},
    {28, "float6e3m2", 6},
}};

const ForeignType* find_foreign_type(int64_t data_type) {
  for (const ForeignType& type : kForeignTypes) {
    if (type.data_type == data_type) return &type;
  }
  return nullptr;
}

// The field of TensorProto that holds elements of this type, when raw_data does not.
uint32_t typed_field(DType dtype) {
  enum : uint8_t { kFloat = 4, kInt32 = 5, kInt64 = 7, kDouble = 10, kUint64 = 11 };
  if (dtype == DType::kF32) return kFloat;
  if (dtype == DType::kF64) return kDouble;
  if (dtype == DType::kI64) return kInt64;
  if (dtype == DType::kU32 || dtype == DType::kU64) return kUint64;
  return kInt32;  // 16-bit floats too, as their bit patterns
}

// Each element is the low bytes of a Stored.
template <typename Stored>
Tensor decode(std::string_view message, const TensorView& view) {
  std::vector<Stored> values;
  for (Fields field(message); field.next();) {
    if (field.number() == typed_field(view.dtype)) field.append_to(values);
  }
  if (std::ssize(values) != view.elements()) {
    fail(ErrorCode::kModel, "it holds {} elements, but {} has {}", values.size(), view.describe(),
         view.elements());
  }
  Tensor tensor(view.dtype, view.shape);
  const size_t element_size = size_of(view.dtype);
  std::byte* target = tensor.bytes();
  for (const Stored& value : values) {
    target = std::copy_n(reinterpret_cast<const std::byte*>(&value), element_size, target);
  }
  return tensor;
}

void check_byte_count(size_t count, const TensorView& view) {
  if (count != view.byte_size()) {
    fail(ErrorCode::kModel, "it holds {} bytes, but {} takes {}", count, view.describe(),
         view.byte_size());
  }
}

Constant in_place(TensorView view, std::string_view bytes, std::shared_ptr<const MappedFile> file) {
  check_byte_count(bytes.size(), view);
  if (bytes.empty()) return Constant(Tensor(view.dtype, view.shape));
  view.data = const_cast<char*>(bytes.data());  // a Constant is never written
  return {view, std::move(file)};
}

size_t parse_byte_count(const KeyValue& entry) {
  const auto [key, text] = entry;
  size_t count = 0;
  const auto [end, error] = std::from_chars(text.begin(), text.end(), count);
  if (error != std::errc() || end != text.end()) {
    fail(ErrorCode::kModel, "the {} of its external data, '{}', is not a number of bytes", key,
         text);
  }
  return count;
}

}  // namespace

std::string data_type_name(int64_t data_type) {
  if (const auto dtype = dtype_from_onnx(data_type)) return std::string(name_of(*dtype));
  const ForeignType* type = find_foreign_type(data_type);
  return type != nullptr ? std::string(type->name) : fmt::format("number {}", data_type);
}

int64_t data_type_bits(int64_t data_type) {
  if (const auto dtype = dtype_from_onnx(data_type)) return 8 * int64_t(size_of(*dtype));
  const ForeignType* type = find_foreign_type(data_type);
  return type != nullptr ? type->bits : 0;
}

DType supported_dtype(int64_t data_type) {
  if (const auto dtype = dtype_from_onnx(data_type)) return *dtype;
  if (data_type == 0) fail(ErrorCode::kModel, "it has no element type");
  fail(ErrorCode::kNotImplemented, "the element type {} is not supported",
       data_type_name(data_type));
}

Constant TensorReader::read(const TensorProto& tensor) {
  const TensorView view{supported_dtype(tensor.data_type), Shape(tensor.dims)};
  view.shape.checked_elements();
  if (tensor.is_external) return read_external(tensor, view);
  if (tensor.raw_data) return in_place(view, *tensor.raw_data, file_);
  if (view.dtype == DType::kF32) return Constant(decode<float>(tensor.message, view));
  if (view.dtype == DType::kF64) return Constant(decode<double>(tensor.message, view));
  return Constant(decode<int64_t>(tensor.message, view));
}

Constant TensorReader::read_external(const TensorProto& tensor, TensorView view) {
  std::string_view location;
  size_t offset = 0;
  for (const KeyValue& entry : tensor.external_data) {
    if (entry.first == "location") location = entry.second;
    if (entry.first == "offset") offset = parse_byte_count(entry);
    if (entry.first == "length") check_byte_count(parse_byte_count(entry), view);
  }

  std::shared_ptr<const MappedFile>& file = external_files_[location];
  if (file == nullptr) file = std::make_shared<MappedFile>(external_path(path_, location));
  const std::string_view bytes = file->text();
  if (offset > bytes.size() || view.byte_size() > bytes.size() - offset) {
    fail(ErrorCode::kModel,
         "its external data file '{}' is cut off after {} bytes; download or copy it again",
         location, bytes.size());
  }
  return in_place(view, bytes.substr(offset, view.byte_size()), file);
}

std::string tensor_proto_header(const NamedTensor& named) {
  constexpr size_t kLargestMessage = (size_t{1} << 31) - 1;
  std::string header;
  for (const int64_t size : named.tensor.shape) {
    append_integer_field(header, TensorProto::kDims, size);
  }
  append_integer_field(header, TensorProto::kDataType, onnx_code(named.tensor.dtype));
  begin_bytes_field(header, TensorProto::kName, named.name.size());
  header += named.name;
  begin_bytes_field(header, TensorProto::kRawData, named.tensor.byte_size());
  if (header.size() + named.tensor.byte_size() > kLargestMessage) {
    fail(ErrorCode::kInvalidArgument, "a .pb file holds less than 2 GiB; use .npy");
  }
  return header;
}

}  // namespace linnet::onnx
