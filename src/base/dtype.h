#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace linnet {

enum class DType : uint8_t {
  kF32,
  kF64,
  kF16,
  kBF16,
  kI8,
  kI16,
  kI32,
  kI64,
  kU8,
  kU16,
  kU32,
  kU64,
  kBool,  // one byte; any value but 0 is true
};

size_t size_of(DType dtype);
std::string_view name_of(DType dtype);  // NumPy's spelling: "float32", "int64", "bool"

bool is_float(DType dtype);
bool is_signed_integer(DType dtype);
bool is_unsigned_integer(DType dtype);
inline bool is_integer(DType dtype) {
  return is_signed_integer(dtype) || is_unsigned_integer(dtype);
}

// The type for a TensorProto.DataType number, which operator attributes use too.
std::optional<DType> dtype_from_onnx(int64_t code);
int64_t onnx_code(DType dtype);

}  // namespace linnet
