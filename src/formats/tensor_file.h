// Files that hold one tensor: .npy, an ONNX .pb, or raw little-endian .f32 or .i32. The extension
// says which. Errors name the file.
#pragma once

#include <filesystem>
#include <string>
#include <string_view>

#include "base/output_file.h"
#include "base/tensor.h"
#include "formats/declared_shape.h"

namespace linnet {

// A raw file takes its shape from `declared`, in which at most one size may be open.
Tensor read_tensor_file(const std::filesystem::path& path, const DeclaredShape& declared = {});

// ".npy" for the types that NumPy has, and ".pb" for the rest.
std::string_view tensor_file_extension(DType dtype);

// `path` gives the format. Throws, before it writes anything, if that cannot hold the tensor.
void write_tensor_file(OutputFile& file, const std::filesystem::path& path,
                       const NamedTensor& named);

// What precedes the tensor's own bytes in the file. Throws if the format cannot hold the tensor.
std::string tensor_file_header(const std::filesystem::path& path, const NamedTensor& named);

}  // namespace linnet
