// The field numbers are those of onnx-data.proto.
#include "formats/container_file.h"

#include "base/strings.h"
#include "formats/onnx/tensors.h"
#include "formats/onnx/wire.h"
#include "formats/tensor_file.h"

namespace linnet {
namespace {

// A SequenceProto and an OptionalProto have the same fields, which only the former repeats.
enum Field : uint8_t { kName = 1, kElementKind = 2, kTensor = 3, kSequence = 5, kMap = 6 };
enum Kind : uint8_t { kTensors = 1, kSequences = 3, kMaps = 4 };

constexpr size_t kLargestMessage = (size_t{1} << 31) - 1;

// The messages in `field`. Throws if anything else is there, as when the file holds a tensor.
std::vector<std::string_view> elements_of(std::string_view message, Field field) {
  std::vector<std::string_view> elements;
  for (onnx::Fields next(message); next.next();) {
    if (next.number() == field) {
      elements.push_back(next.bytes());
    } else if (next.number() != kName && next.number() != kElementKind) {
      throw onnx::WireError(false);
    }
  }
  return elements;
}

Sequence parse_container(std::string_view message, Container container,
                         onnx::TensorReader& reader) {
  if (is_optional(container)) {
    const auto held = elements_of(message, container == Container::kOptional ? kTensor : kSequence);
    if (held.empty()) return Sequence::absent(container);
    if (held.size() > 1) throw onnx::WireError(false);
    if (container == Container::kOptionalSequence) message = held[0];
  }
  std::deque<Tensor> tensors;
  for (const std::string_view element : elements_of(message, kTensor)) {
    // A copy, since the file may be replaced by an output.
    tensors.push_back(Tensor::copy_of(reader.read(onnx::TensorProto::parse(element)).load()));
  }
  return Sequence(std::move(tensors), container);
}

void append_bytes(std::string& message, uint32_t number, std::string_view bytes) {
  onnx::begin_bytes_field(message, number, bytes.size());
  if (message.size() + bytes.size() > kLargestMessage) {
    fail(ErrorCode::kInvalidArgument, "a .pb file holds less than 2 GiB");
  }
  message += bytes;
}

std::string begin_container(std::string_view name, Kind kind) {
  std::string message;
  append_bytes(message, kName, name);
  onnx::append_integer_field(message, kElementKind, kind);
  return message;
}

std::string tensors_proto(std::string_view name, const Sequence& sequence) {
  std::string message = begin_container(name, kTensors);
  for (int64_t index = 0; index < sequence.size(); ++index) {
    append_bytes(message, kTensor, onnx::tensor_proto({{}, sequence[index]}));
  }
  return message;
}

std::string map_proto(const Tensor& keys, const Tensor& values, int64_t row) {
  enum : uint8_t { kKeyType = 2, kIntegerKey, kStringKey, kValues };
  std::string message;
  std::string scalars = begin_container({}, kTensors);
  onnx::append_integer_field(message, kKeyType, onnx_code(keys.dtype));
  for (int64_t column = 0; column < keys.elements(); ++column) {
    if (keys.dtype == DType::kString) {
      append_bytes(message, kStringKey, keys.as<String>()[column].text());
    } else {
      onnx::append_integer_field(message, kIntegerKey, keys.as<int64_t>()[column]);
    }
    std::byte* value = values.bytes() + (row * keys.elements() + column) * size_of(values.dtype);
    append_bytes(scalars, kTensor, onnx::tensor_proto({{}, {values.dtype, {}, value}}));
  }
  append_bytes(message, kValues, scalars);
  return message;
}

std::string container_proto(std::string_view name, const Sequence& sequence) {
  if (sequence.container() == Container::kMaps) {
    std::string message = begin_container(name, kMaps);
    for (int64_t row = 0; row < sequence[1].shape[0]; ++row) {
      append_bytes(message, kMap, map_proto(sequence[0], sequence[1], row));
    }
    return message;
  }
  if (sequence.container() != Container::kOptionalSequence) return tensors_proto(name, sequence);
  std::string message = begin_container(name, kSequences);
  if (!sequence.is_absent()) append_bytes(message, kSequence, tensors_proto({}, sequence));
  return message;
}

void check_extension(const std::filesystem::path& path, Container container) {
  if (path.extension() == ".pb") return;
  fail(ErrorCode::kInvalidArgument, "{}: the name of a file that holds a {} must end in .pb",
       path.string(), is_optional(container) ? "value that is optional" : name_of(container));
}

}  // namespace

Tensor read_value_file(const std::filesystem::path& path, Container container, DType dtype,
                       const DeclaredShape& declared) {
  if (container == Container::kNone) return read_tensor_file(path, declared);
  Sequence sequence;
  if (container == Container::kOptional && path.extension() != ".pb") {
    sequence = Sequence({read_tensor_file(path, declared)}, container);
  } else {
    check_extension(path, container);
    const auto file = std::make_shared<MappedFile>(path);
    onnx::TensorReader reader(onnx::Storage::of(path, file));
    try {
      sequence = parse_container(file->text(), container, reader);
    } catch (const onnx::WireError&) {
      fail(ErrorCode::kInvalidArgument, "{}: it is not an ONNX {}, or is cut off; save it again",
           path.string(), name_of(container));
    } catch (const Error& error) {
      throw error.within(path.string());
    }
  }
  if (sequence.size() > 0) dtype = sequence[0].dtype;
  return owning_view_of(dtype, std::move(sequence));
}

void write_value_file(OutputFile& file, const std::filesystem::path& path,
                      const NamedTensor& named) {
  if (!is_container(named.tensor)) return write_tensor_file(file, path, named);
  check_extension(path, container_of(named.tensor));
  std::string message;
  try {
    message = container_proto(named.name, sequence_of(named.tensor));
  } catch (const Error& error) {
    throw error.within(path.string());
  }
  file.write(message);
}

}  // namespace linnet
