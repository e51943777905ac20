#pragma once

#include "formats/onnx/tensors.h"

namespace linnet::onnx {

// As TensorReader::read, and a sparse tensor with its zeros filled in.
Constant read_dense(TensorReader& tensors, const TensorProto& tensor);

}  // namespace linnet::onnx
