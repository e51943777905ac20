#include "base/dtype.h"

#include <array>

#include "base/strings.h"

namespace linnet {
namespace {

enum class Kind : uint8_t {
  kFloat,
  kSigned,
  kUnsigned,
  kBool,
  kNarrowFloat,
  kNarrowInteger,
  kText
};

struct Facts {
  DType dtype;
  std::string_view name;
  int bits;
  Kind kind;
  int64_t onnx_code;
};

// In the order of the enum.
constexpr std::array<Facts, 26> kFacts = {{
    {DType::kF32, "float32", 32, Kind::kFloat, 1},
    {DType::kF64, "float64", 64, Kind::kFloat, 11},
    {DType::kF16, "float16", 16, Kind::kFloat, 10},
    {DType::kBF16, "bfloat16", 16, Kind::kFloat, 16},
    {DType::kI8, "int8", 8, Kind::kSigned, 3},
    {DType::kI16, "int16", 16, Kind::kSigned, 5},
    {DType::kI32, "int32", 32, Kind::kSigned, 6},
    {DType::kI64, "int64", 64, Kind::kSigned, 7},
    {DType::kU8, "uint8", 8, Kind::kUnsigned, 2},
    {DType::kU16, "uint16", 16, Kind::kUnsigned, 4},
    {DType::kU32, "uint32", 32, Kind::kUnsigned, 12},
    {DType::kU64, "uint64", 64, Kind::kUnsigned, 13},
    {DType::kBool, "bool", 8, Kind::kBool, 9},
    {DType::kF8E4M3FN, "float8e4m3fn", 8, Kind::kNarrowFloat, 17},
    {DType::kF8E4M3FNUZ, "float8e4m3fnuz", 8, Kind::kNarrowFloat, 18},
    {DType::kF8E5M2, "float8e5m2", 8, Kind::kNarrowFloat, 19},
    {DType::kF8E5M2FNUZ, "float8e5m2fnuz", 8, Kind::kNarrowFloat, 20},
    {DType::kF8E8M0, "float8e8m0", 8, Kind::kNarrowFloat, 24},
    {DType::kF6E2M3, "float6e2m3", 6, Kind::kNarrowFloat, 27},
    {DType::kF6E3M2, "float6e3m2", 6, Kind::kNarrowFloat, 28},
    {DType::kF4E2M1, "float4e2m1", 4, Kind::kNarrowFloat, 23},
    {DType::kI4, "int4", 4, Kind::kNarrowInteger, 22},
    {DType::kU4, "uint4", 4, Kind::kNarrowInteger, 21},
    {DType::kI2, "int2", 2, Kind::kNarrowInteger, 26},
    {DType::kU2, "uint2", 2, Kind::kNarrowInteger, 25},
    {DType::kString, "string", 0, Kind::kText, 8},
}};

const Facts& facts(DType dtype) { return kFacts[static_cast<size_t>(dtype)]; }

}  // namespace

size_t size_of(DType dtype) {
  return dtype == DType::kString ? sizeof(String) : static_cast<size_t>(facts(dtype).bits + 7) / 8;
}

int bits_of(DType dtype) { return facts(dtype).bits; }
std::string_view name_of(DType dtype) { return facts(dtype).name; }
bool is_float(DType dtype) { return facts(dtype).kind == Kind::kFloat; }
bool is_signed_integer(DType dtype) { return facts(dtype).kind == Kind::kSigned; }
bool is_unsigned_integer(DType dtype) { return facts(dtype).kind == Kind::kUnsigned; }
bool is_narrow_float(DType dtype) { return facts(dtype).kind == Kind::kNarrowFloat; }
bool is_narrow_integer(DType dtype) { return facts(dtype).kind == Kind::kNarrowInteger; }
int64_t onnx_code(DType dtype) { return facts(dtype).onnx_code; }

std::optional<DType> dtype_from_onnx(int64_t code) {
  for (const Facts& row : kFacts) {
    if (row.onnx_code == code) return row.dtype;
  }
  return std::nullopt;
}

}  // namespace linnet
