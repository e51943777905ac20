// The codings that see a tensor as a matrix of weights. docs/lef.md defines them.
#pragma once

#include <vector>

#include "formats/lef/coding.h"
#include "ir/coded_elements.h"

namespace linnet::lef {

// Pruning keeps or drops blocks: one step of depth of this many neighbouring columns.
inline constexpr int64_t kBlockColumns = 16;

enum class Numbers : uint8_t {
  kF32,
  kF16,
  kBF16,
  kInt8,     // a float16 scale for each group of 32 steps
  kInt4,     // likewise
  kUniform,  // a float32 scale for each column, and codes of any size that zstd is to shorten
};

// All that a matrix coding stores, laid out in full.
struct CodedMatrix {
  Numbers numbers = Numbers::kF32;
  MatrixLayout layout;
  std::vector<bool> kept;      // [column / kBlockColumns][step], or none if it is not pruned
  std::vector<float> factors;  // [step], or none
  std::vector<float> scales;   // [column][group], or [column]
  std::vector<int16_t> codes;  // [column][step]
  std::vector<float> values;   // in place of the last three, for floats
};

// Codes must be within the range of their kind, and kUniform's within kLargestUniformCode.
inline constexpr int kLargestUniformCode = 32'000;
CodedTensor encode_matrix(const CodedMatrix& matrix, DType dtype, const Shape& shape);

bool is_matrix_coding(const Coding& coding);

// As decode() and word_size(), for those.
Tensor decode_matrix(const CodedTensor& coded);
size_t matrix_word_size(const Coding& coding);

// As CodedElements'. The first two take any coding.
CodedElements::Form form_of(const Coding& coding);
bool is_pruned(const Coding& coding);
GroupedCodes grouped_codes_of(const CodedTensor& coded);

}  // namespace linnet::lef
