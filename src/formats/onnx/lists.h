#pragma once

#include "ir/builder.h"

namespace linnet::onnx {

// The elements of a node's input that becomes `attribute`: constants, expressions of sizes, or
// symbols that each run reads from it. What cannot stay open is decided.
Dims list_of(Builder& builder, Value* value, const AttributeDef& attribute);

}  // namespace linnet::onnx
