// A node as the file states it, against its operator's definition. Errors do not name the node.
#pragma once

#include "formats/onnx/proto.h"
#include "formats/onnx/tensors.h"
#include "ir/op_def.h"

namespace linnet::onnx {

void check_arity(const NodeProto& node, const OpDef& op);

// Throws on an attribute that `op` does not declare: ignoring one could give a wrong answer.
Attributes read_attributes(const NodeProto& node, const OpDef& op, TensorReader& tensors);

}  // namespace linnet::onnx
