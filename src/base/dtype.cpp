#include "base/dtype.h"

#include <array>

namespace linnet {
namespace {

enum class Kind : uint8_t { kFloat, kSigned, kUnsigned, kBool };

struct Facts {
  DType dtype;
  std::string_view name;
  size_t size;
  Kind kind;
  int64_t onnx_code;
};

// In the order of the enum.
constexpr std::array<Facts, 13> kFacts = {{
    {DType::kF32, "float32", 4, Kind::kFloat, 1},
    {DType::kF64, "float64", 8, Kind::kFloat, 11},
    {DType::kF16, "float16", 2, Kind::kFloat, 10},
    {DType::kBF16, "bfloat16", 2, Kind::kFloat, 16},
    {DType::kI8, "int8", 1, Kind::kSigned, 3},
    {DType::kI16, "int16", 2, Kind::kSigned, 5},
    {DType::kI32, "int32", 4, Kind::kSigned, 6},
    {DType::kI64, "int64", 8, Kind::kSigned, 7},
    {DType::kU8, "uint8", 1, Kind::kUnsigned, 2},
    {DType::kU16, "uint16", 2, Kind::kUnsigned, 4},
    {DType::kU32, "uint32", 4, Kind::kUnsigned, 12},
    {DType::kU64, "uint64", 8, Kind::kUnsigned, 13},
    {DType::kBool, "bool", 1, Kind::kBool, 9},
}};

const Facts& facts(DType dtype) { return kFacts[static_cast<size_t>(dtype)]; }

}  // namespace

size_t size_of(DType dtype) { return facts(dtype).size; }
std::string_view name_of(DType dtype) { return facts(dtype).name; }
bool is_float(DType dtype) { return facts(dtype).kind == Kind::kFloat; }
bool is_signed_integer(DType dtype) { return facts(dtype).kind == Kind::kSigned; }
bool is_unsigned_integer(DType dtype) { return facts(dtype).kind == Kind::kUnsigned; }
int64_t onnx_code(DType dtype) { return facts(dtype).onnx_code; }

std::optional<DType> dtype_from_onnx(int64_t code) {
  for (const Facts& row : kFacts) {
    if (row.onnx_code == code) return row.dtype;
  }
  return std::nullopt;
}

}  // namespace linnet
