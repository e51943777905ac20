// Any pointwise expression, run an instruction at a time over pieces that stay in the L1 cache.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace linnet::kernels {

// Truth values are 0 and 1.
enum class Opcode : uint8_t {
  kCopy,
  kNeg,
  kAbs,
  kSqrt,
  kReciprocal,
  kCeil,
  kFloor,
  kRound,
  kExp,
  kTanh,
  kSigmoid,
  kErf,
  kGelu,
  kTanhGelu,
  kSilu,
  kSoftplus,
  kLog,
  kSin,
  kCos,
  kAtan,
  kElu,
  kHardSigmoid,
  kHardSwish,
  kRelu,
  kLeakyRelu,
  kIsNan,
  kIsZero,
  kIsNotZero,
  kPRelu,
  kAdd,
  kSub,
  kMul,
  kDiv,
  kMin,
  kMax,
  kEqual,
  kLess,
  kLessOrEqual,
  kGreater,
  kGreaterOrEqual,
  kSnake,  // a + c * sin(a * b)^2
  kWhere,
};

// The costly activations, which a product can apply to each tile as it is finished.
inline constexpr std::array kSinkFunctions = {Opcode::kGelu, Opcode::kSilu, Opcode::kTanhGelu,
                                              Opcode::kHardSwish, Opcode::kSigmoid};

// Registers are numbered: first the inputs, then one for each instruction's result.
inline constexpr size_t kMaxRegisters = 40;

struct Instruction {
  Opcode opcode = Opcode::kCopy;
  std::array<uint8_t, 3> operands = {};
  float alpha = 0;  // as the ONNX operator's attributes
  float beta = 0;
};

struct TileInput {
  const void* data = nullptr;
  int64_t row_stride = 0;
  int64_t column_stride = 0;
  bool is_bool = false;  // one byte for each element; otherwise float
};

// The last register is the result. The output may be an input too, with the same strides.
struct PointwiseTile {
  std::span<const TileInput> inputs;
  std::span<const Instruction> instructions;
  int64_t rows = 0;
  int64_t columns = 0;
  void* output = nullptr;
  int64_t output_row_stride = 0;
  bool output_is_bool = false;
};

}  // namespace linnet::kernels
