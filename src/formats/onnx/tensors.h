// The elements of a TensorProto, wherever the file keeps them.
#pragma once

#include <map>
#include <string>

#include "formats/onnx/proto.h"
#include "formats/onnx/storage.h"
#include "ir/constant.h"

namespace linnet::onnx {

// For every TensorProto.DataType, including those that Linnet cannot compute with.
std::string data_type_name(int64_t data_type);
int64_t data_type_bits(int64_t data_type);  // 0 if its elements have no one size

DType supported_dtype(int64_t data_type);  // throws if it is not

// Reads the tensors of one file. Raw and external data stay where they lie, unless packed.
class TensorReader {
 public:
  explicit TensorReader(Storage storage) : storage_(std::move(storage)) {}

  // Errors name neither the file nor the tensor.
  Constant read(const TensorProto& tensor);

 private:
  Constant read_external(const TensorProto& tensor, TensorView view);

  Storage storage_;
  std::map<std::string_view, Storage> external_files_;  // by location
};

// A TensorProto that is complete once the tensor's bytes follow it, packed if they are narrower
// than a byte. That of a string tensor is complete as it is.
std::string tensor_proto_header(const NamedTensor& named);

// The whole message, to nest in another.
std::string tensor_proto(const NamedTensor& named);

}  // namespace linnet::onnx
