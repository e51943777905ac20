// Sequences and optionals in files: ONNX's SequenceProto and OptionalProto. Errors name the file.
#pragma once

#include <filesystem>

#include "base/output_file.h"
#include "formats/declared_shape.h"
#include "ir/sequence.h"

namespace linnet {

// What a port of that kind takes, as read_tensor_file gives a tensor. An optional tensor may also
// come from a tensor file that is not a .pb. `dtype` is for a container that is empty.
Tensor read_value_file(const std::filesystem::path& path, Container container, DType dtype,
                       const DeclaredShape& declared);

// A tensor as write_tensor_file does, or a container, for which `path` must end in .pb.
void write_value_file(OutputFile& file, const std::filesystem::path& path,
                      const NamedTensor& named);

}  // namespace linnet
