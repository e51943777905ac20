// A node as the file states it, against its operator's definition. Errors do not name the node.
#pragma once

#include "formats/onnx/proto.h"
#include "formats/onnx/tensors.h"
#include "ir/subgraph.h"

namespace linnet::onnx {

// `inputs` has null where one is left out, but not at its end.
void check_operands(const Values& inputs, size_t output_count, const OpDef& op);

// Throws unless `op` declares it, since ignoring one could give a wrong answer, and unless it is
// new.
void check_attribute(std::string_view name, const OpDef& op, const Attributes& earlier);

// Gives `source` its inputs, moving those that `op` takes as attributes there.
void set_inputs(Builder& builder, const OpDef& op, const Values& inputs, SourceNode& source);

// Throws if the operator has not given this output.
Value* result_at(const Values& results, size_t position);

void check_subgraph_inputs(const Subgraph& subgraph, const Values& inputs);

// Of any type but a graph.
Attribute read_attribute(const AttributeProto& attribute, TensorReader& tensors);

}  // namespace linnet::onnx
