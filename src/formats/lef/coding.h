// How a tensor's elements become bytes. Errors name neither the file nor the tensor.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "base/tensor.h"
#include "formats/lef/bytes.h"

namespace linnet::lef {

// The descriptor in the tensor index. docs/lef.md defines each name and its parameters.
struct Coding {
  std::string name = "plain";  // "f16" or "bf16" for float32, or one of coding_matrix.h
  std::vector<int64_t> parameters;

  std::string to_string() const;  // "f16", or with parameters "name(0, 32)"

  bool operator==(const Coding&) const = default;
};

struct CodedTensor {
  DType dtype = DType::kF32;  // of the decoded elements, as the graph sees them
  Shape shape;
  Coding coding;
  Bytes bytes;          // aligned to 8
  uint64_t origin = 0;  // the fingerprint of the elements that it stands for; 0 if unknown
};

// Tells whether two tensors had the same elements, however they were coded afterwards.
uint64_t fingerprint(const Tensor& tensor);

// Plain bytes share the tensor's memory where they can. Throws if the coding does not suit it.
CodedTensor encode(const Tensor& tensor, const Coding& coding = {});

// The shape has been checked, and nothing else: the rest may be anything that a file can state.
Tensor decode(const CodedTensor& coded);

// The size of the numbers that most of the bytes consist of, by which compression may shuffle them.
size_t word_size(const CodedTensor& coded);

// Whether the coding counts on zstd, so that it is compressed even in a file that otherwise is not.
bool relies_on_compression(const Coding& coding);

}  // namespace linnet::lef
