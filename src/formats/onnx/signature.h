// A node as the file states it, against its operator's definition. Errors do not name the node.
#pragma once

#include "formats/onnx/proto.h"
#include "formats/onnx/tensors.h"
#include "ir/op_def.h"

namespace linnet::onnx {

// `inputs` has null where one is left out, but not at its end.
void check_operands(const Values& inputs, size_t output_count, const OpDef& op);

// Throws unless `op` declares it, since ignoring one could give a wrong answer, and unless it is
// new.
void check_attribute(std::string_view name, const OpDef& op, const Attributes& earlier);

// Of any type but a graph.
Attribute read_attribute(const AttributeProto& attribute, TensorReader& tensors);

}  // namespace linnet::onnx
