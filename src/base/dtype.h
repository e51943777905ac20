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

  // The narrow types store numbers, and no operator computes in them. Each element takes a byte in
  // memory, and is packed only in files. A float lies in the low bits; a signed integer is
  // sign-extended.
  kF8E4M3FN,
  kF8E4M3FNUZ,
  kF8E5M2,
  kF8E5M2FNUZ,
  kF8E8M0,
  kF6E2M3,
  kF6E3M2,
  kF4E2M1,
  kI4,
  kU4,
  kI2,
  kU2,

  kString,  // a handle, which is moved like any other element: see base/strings.h
};

size_t size_of(DType dtype);            // bytes in memory
int bits_of(DType dtype);               // bits in a file; 0 for strings
std::string_view name_of(DType dtype);  // NumPy's spelling: "float32", "int64", "bool"

// These four are false for the narrow types.
bool is_float(DType dtype);
bool is_signed_integer(DType dtype);
bool is_unsigned_integer(DType dtype);
inline bool is_integer(DType dtype) {
  return is_signed_integer(dtype) || is_unsigned_integer(dtype);
}

bool is_narrow_float(DType dtype);
bool is_narrow_integer(DType dtype);
inline bool is_narrow(DType dtype) { return is_narrow_float(dtype) || is_narrow_integer(dtype); }

// The type for a TensorProto.DataType number, which operator attributes use too.
std::optional<DType> dtype_from_onnx(int64_t code);
int64_t onnx_code(DType dtype);

}  // namespace linnet
