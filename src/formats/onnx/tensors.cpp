#include "formats/onnx/tensors.h"

#include <algorithm>
#include <array>
#include <charconv>

#include "base/packing.h"
#include "base/strings.h"
#include "formats/onnx/external_path.h"
#include "formats/onnx/wire.h"

namespace linnet::onnx {
namespace {

struct ForeignType {
  int64_t data_type;
  std::string_view name;
  int64_t bits;
};

constexpr std::array<ForeignType, 3> kForeignTypes = {{
    {0, "undefined", 0},
    {14, "complex64", 64},
    {15, "complex128", 128},
}};

constexpr uint32_t kStringData = 6;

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
  return kInt32;  // small floats too, as their bit patterns
}

void check_element_count(size_t count, const TensorView& view) {
  if (static_cast<int64_t>(count) != view.elements()) {
    fail(ErrorCode::kModel, "it holds {} elements, but {} has {}", count, view.describe(),
         view.elements());
  }
}

// Each element is the low bytes of a Stored.
template <typename Stored>
Tensor decode(std::string_view message, const TensorView& view) {
  std::vector<Stored> values;
  for (Fields field(message); field.next();) {
    if (field.number() == typed_field(view.dtype)) field.append_to(values);
  }
  check_element_count(values.size(), view);
  Tensor tensor(view.dtype, view.shape);
  const size_t element_size = size_of(view.dtype);
  std::byte* target = tensor.bytes();
  for (const Stored& value : values) {
    target = std::copy_n(reinterpret_cast<const std::byte*>(&value), element_size, target);
  }
  return tensor;
}

Tensor decode_strings(std::string_view message, const TensorView& view) {
  std::vector<String> strings;
  for (Fields field(message); field.next();) {
    if (field.number() == kStringData) strings.push_back(String::of(field.bytes()));
  }
  check_element_count(strings.size(), view);
  return Tensor::copy_of({view.dtype, view.shape, strings.data()});
}

bool is_packed(DType dtype) { return is_narrow(dtype) && bits_of(dtype) < 8; }

size_t stored_bytes(const TensorView& view) { return packed_bytes(view.dtype, view.elements()); }

void check_byte_count(size_t count, const TensorView& view) {
  if (count != stored_bytes(view)) {
    fail(ErrorCode::kModel, "it holds {} bytes, but {} takes {}", count, view.describe(),
         stored_bytes(view));
  }
}

Tensor unpacked(const void* bytes, const TensorView& view) {
  Tensor tensor(view.dtype, view.shape);
  unpack_elements(view.dtype, bytes, tensor.data, tensor.elements());
  return tensor;
}

// Each integer is a packed byte, or one element if elements would straddle bytes.
Tensor decode_packed(std::string_view message, const TensorView& view) {
  const int bits = bits_of(view.dtype);
  if (8 % bits == 0) {
    const Shape bytes = {static_cast<int64_t>(stored_bytes(view))};
    return unpacked(decode<int64_t>(message, {DType::kU8, bytes}).data, view);
  }
  Tensor tensor = decode<int64_t>(message, view);
  for (uint8_t& element : tensor.span<uint8_t>()) element %= 1 << bits;
  return tensor;
}

Constant in_place(TensorView view, std::string_view bytes, const Storage& storage) {
  check_byte_count(bytes.size(), view);
  if (bytes.empty()) return Constant(Tensor(view.dtype, view.shape));
  if (is_packed(view.dtype)) return Constant(unpacked(bytes.data(), view));
  view.data = const_cast<char*>(bytes.data());  // a Constant is never written
  return storage.file ? Constant(view, storage.file) : Constant(Tensor(view, storage.owner));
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
  if (const auto dtype = dtype_from_onnx(data_type)) return bits_of(*dtype);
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
  if (view.dtype == DType::kString) return Constant(decode_strings(tensor.message, view));
  if (tensor.is_external) return read_external(tensor, view);
  if (tensor.raw_data) return in_place(view, *tensor.raw_data, storage_);
  if (is_packed(view.dtype)) return Constant(decode_packed(tensor.message, view));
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

  if (storage_.host) {
    const std::optional<Constant> held = storage_.host->tensor(location);
    if (!held || held->dtype() != view.dtype || held->shape() != view.shape) {
      fail(ErrorCode::kModel, "the file has no tensor '{}' that is {}", location, view.describe());
    }
    return *held;
  }
  if (!storage_.file) {
    fail(ErrorCode::kModel,
         "its data is in the file '{}', which a model in memory cannot refer to; load the model "
         "by its path, or export it as one file",
         location);
  }
  Storage& external = external_files_[location];
  if (!external.file) {
    const std::filesystem::path path = external_path(storage_.path, location);
    external = Storage::of(path, std::make_shared<MappedFile>(path));
    // A cached model is also out of date once a link to that file leads elsewhere.
    const std::filesystem::path link = storage_.path.parent_path() / location;
    if (const auto stamp = FileStamp::of(link)) MappedFileLog::note(link, *stamp);
  }
  const std::string_view bytes = external.bytes;
  if (offset > bytes.size() || stored_bytes(view) > bytes.size() - offset) {
    fail(ErrorCode::kModel,
         "its external data file '{}' is cut off after {} bytes; download or copy it again",
         location, bytes.size());
  }
  return in_place(view, bytes.substr(offset, stored_bytes(view)), external);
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
  const TensorView& tensor = named.tensor;
  if (tensor.dtype == DType::kString) {
    for (const String& string : tensor.span<const String>()) {
      if (header.size() > kLargestMessage) break;
      begin_bytes_field(header, kStringData, string.text().size());
      header += string.text();
    }
  } else {
    begin_bytes_field(header, TensorProto::kRawData, stored_bytes(tensor));
  }
  if (header.size() + stored_bytes(tensor) > kLargestMessage) {
    fail(ErrorCode::kInvalidArgument, "a .pb file holds less than 2 GiB; use .npy");
  }
  return header;
}

std::string tensor_proto(const NamedTensor& named) {
  const TensorView& tensor = named.tensor;
  std::string message = tensor_proto_header(named);
  const size_t start = message.size();
  message.resize(start + stored_bytes(tensor));
  if (is_packed(tensor.dtype)) {
    pack_elements(tensor.dtype, tensor.data, message.data() + start, tensor.elements());
  } else {
    std::copy_n(tensor.as<char>(), stored_bytes(tensor), message.data() + start);
  }
  return message;
}

}  // namespace linnet::onnx
