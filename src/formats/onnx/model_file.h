#pragma once

#include <filesystem>
#include <memory>
#include <string_view>

#include "base/mapped_file.h"
#include "formats/onnx/proto.h"
#include "ir/op_def.h"

namespace linnet::onnx {

// A mapped ONNX file and its messages, whose meaning is not yet checked.
struct ModelFile {
  std::shared_ptr<const MappedFile> mapping;
  ModelProto model;
  GraphProto graph;

  // If the file is not a whole model, the error names it and says what it is.
  static ModelFile open(const std::filesystem::path& path);
};

// The operator, if it is one that model files may use.
const OpDef* find_operator(const OpSet& ops, std::string_view qualified_type);

}  // namespace linnet::onnx
