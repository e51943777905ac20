#pragma once

#include <string_view>

#include "formats/onnx/proto.h"
#include "ir/op_def.h"

namespace linnet::onnx {

// The messages of an ONNX model, whose meaning is not yet checked. They point into its bytes.
struct ModelFile {
  ModelProto model;
  GraphProto graph;

  // If the bytes are not a whole model, the error says what they are.
  static ModelFile parse(std::string_view bytes);
};

// The operator, if it is one that model files may use.
const OpDef* find_operator(const OpSet& ops, std::string_view qualified_type);

}  // namespace linnet::onnx
