#include "formats/tensor_file.h"

#include <algorithm>
#include <cctype>

#include "base/mapped_file.h"
#include "base/strings.h"
#include "formats/npy.h"
#include "formats/onnx/tensors.h"
#include "formats/onnx/wire.h"

namespace linnet {
namespace {

enum class Format : uint8_t { kNpy, kOnnx, kRawF32, kRawI32 };

Format format_of(const std::filesystem::path& path) {
  std::string extension = path.extension().string();
  std::transform(extension.begin(), extension.end(), extension.begin(),
                 [](unsigned char letter) { return static_cast<char>(std::tolower(letter)); });
  if (extension == ".npy") return Format::kNpy;
  if (extension == ".pb") return Format::kOnnx;
  if (extension == ".f32") return Format::kRawF32;
  if (extension == ".i32") return Format::kRawI32;
  fail(ErrorCode::kInvalidArgument, "a tensor file's name must end in .npy, .pb, .f32 or .i32");
}

DType raw_dtype(Format format) { return format == Format::kRawF32 ? DType::kF32 : DType::kI32; }

Shape raw_shape(const DeclaredShape& declared, int64_t elements) {
  Shape shape;
  std::vector<size_t> open_axes;
  for (const DeclaredSize& size : declared.sizes) {
    if (!size.fixed) open_axes.push_back(shape.rank());
    shape.push_back(size.fixed.value_or(1));
  }
  if (!declared.has_rank || open_axes.size() > 1) {
    fail(ErrorCode::kInvalidArgument,
         "a raw file has no shape, and the model's {} leaves more than one size open; use a .npy "
         "file",
         declared.to_string());
  }
  const int64_t fixed_elements = shape.checked_elements();
  if (!open_axes.empty() && fixed_elements > 0) shape[open_axes[0]] = elements / fixed_elements;
  if (shape.elements() != elements) {
    fail(ErrorCode::kInvalidArgument, "its {} elements do not make the shape {}", elements,
         declared.to_string());
  }
  return shape;
}

Tensor read_raw(std::string_view bytes, DType dtype, const DeclaredShape& declared) {
  if (bytes.size() % size_of(dtype) != 0) {
    fail(ErrorCode::kInvalidArgument, "its {} bytes are not a whole number of {} elements",
         bytes.size(), name_of(dtype));
  }
  const Shape shape = raw_shape(declared, static_cast<int64_t>(bytes.size() / size_of(dtype)));
  return Tensor::copy_of({dtype, shape, const_cast<char*>(bytes.data())});
}

Tensor read_onnx(const std::filesystem::path& path, const std::shared_ptr<MappedFile>& file) {
  try {
    // A copy, since a mapped tensor is read-only and its file may be replaced by an output.
    const Constant constant = onnx::TensorReader(onnx::Storage::of(path, file))
                                  .read(onnx::TensorProto::parse(file->text()));
    return Tensor::copy_of(
        {constant.dtype(), constant.shape(), const_cast<std::byte*>(constant.bytes())});
  } catch (const onnx::WireError&) {
    fail(ErrorCode::kInvalidArgument, "it is not an ONNX tensor, or is cut off; save it again");
  }
}

Tensor read_any(const std::filesystem::path& path, const std::shared_ptr<MappedFile>& file,
                const DeclaredShape& declared) {
  const Format format = format_of(path);
  if (format == Format::kNpy) return parse_npy(file->text());
  if (format == Format::kOnnx) return read_onnx(path, file);
  return read_raw(file->text(), raw_dtype(format), declared);
}

}  // namespace

Tensor read_tensor_file(const std::filesystem::path& path, const DeclaredShape& declared) {
  const auto file = std::make_shared<MappedFile>(path);
  try {
    struct Owner {
      Tensor elements;
      StringPool strings;
    };
    const auto owner = std::make_shared<Owner>();
    const StringScope scope(owner->strings);
    owner->elements = read_any(path, file, declared);
    return {owner->elements, owner};
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

std::string_view tensor_file_extension(DType dtype) { return npy_holds(dtype) ? ".npy" : ".pb"; }

void write_tensor_file(OutputFile& file, const std::filesystem::path& path,
                       const NamedTensor& named) {
  const TensorView& tensor = named.tensor;
  const std::string header = tensor_file_header(path, named);
  // Only a .pb file holds elements that are packed, and strings are all in its header.
  if (tensor.dtype == DType::kString) return file.write(header);
  if (bits_of(tensor.dtype) < 8) return file.write(onnx::tensor_proto(named));
  file.write(header);
  file.write(std::span(tensor.bytes(), tensor.byte_size()));
}

std::string tensor_file_header(const std::filesystem::path& path, const NamedTensor& named) {
  try {
    const Format format = format_of(path);
    if (format == Format::kNpy) return npy_header(named.tensor);
    if (format == Format::kOnnx) return onnx::tensor_proto_header(named);
    if (named.tensor.dtype != raw_dtype(format)) {
      fail(ErrorCode::kInvalidArgument, "this kind of file holds {}, but '{}' is {}; use {}",
           name_of(raw_dtype(format)), named.name, name_of(named.tensor.dtype),
           tensor_file_extension(named.tensor.dtype));
    }
    return {};
  } catch (const Error& error) {
    throw error.within(path.string());
  }
}

}  // namespace linnet
