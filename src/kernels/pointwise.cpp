// Runs a PointwiseTile.
#include <cmath>
#include <limits>
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/pointwise.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include <hwy/contrib/math/math-inl.h>

#include "kernels/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kPieceSize = 512;

using Piece = std::array<float, kPieceSize>;

HWY_INLINE Vec truth(hn::Mask<Floats> mask) { return hn::IfThenElseZero(mask, splat(1)); }

HWY_INLINE Vec keeping_nan(Vec a, Vec b, Vec result) {
  return hn::IfThenElse(hn::Or(hn::IsNaN(a), hn::IsNaN(b)), hn::Add(a, b), result);
}

// x P(X < x) is max(x, 0) - |x| P(X > |x|), which cancels nothing.
HWY_INLINE Vec gelu(Vec x) {
  // log2 P(X > x), to 3e-8 in the probability, for x up to 6. It keeps falling beyond that.
  constexpr std::array kLogTail = {-1.38096936e-06F, 2.2808856e-05F, -0.000112639441F,
                                   -0.000299845298F, 0.00725495775F, -0.0526133525F,
                                   -0.459174377F,    -1.15110883F,   -0.999999929F};
  const Vec size = at_most(hn::Abs(x), 14);
  return hn::NegMulAdd(size, exp2_of_negative(split_polynomial(size, kLogTail)), relu(x));
}

// x / (1 + 2^-gate), where the gate has the sign of x.
HWY_INLINE Vec gated(Vec x, Vec gate) {
  const Vec small = exp2_of_negative(hn::Neg(hn::Abs(gate)));
  return hn::Div(hn::IfThenElse(hn::Lt(x, zero()), hn::Mul(x, small), x), hn::Add(small, splat(1)));
}

// (1 + tanh(u)) / 2 is the sigmoid of 2u.
HWY_INLINE Vec tanh_gelu(Vec x) {
  constexpr double kLinear =
      2 * std::numbers::sqrt2 * std::numbers::inv_sqrtpi * std::numbers::log2e;
  const Vec slope = hn::MulAdd(hn::Mul(x, x), splat(kLinear * 0.044715), splat(kLinear));
  return gated(x, hn::Mul(x, slope));
}

HWY_INLINE Vec softplus(Vec x) {
  return hn::Add(relu(x), hn::Log1p(kFloats, exp(hn::Neg(hn::Abs(x)))));
}

HWY_NOINLINE Vec each_lane(Vec x, float (*function)(float)) {
  std::array<float, kLanes> lanes;
  store(x, lanes.data());
  for (float& lane : lanes) lane = function(lane);
  return load(lanes.data());
}

// Highway's logarithm and sines hold only in these ranges. Beyond them, the C library's serve.
HWY_INLINE bool all_within(Vec x, float low, float high) {
  return hn::AllTrue(kFloats, hn::And(hn::Ge(x, splat(low)), hn::Le(x, splat(high))));
}

HWY_INLINE Vec log(Vec x) {
  using Limits = std::numeric_limits<float>;
  return all_within(x, Limits::min(), Limits::max()) ? hn::Log(kFloats, x) : each_lane(x, logf);
}

constexpr float kMaxAngle = 1000;

HWY_INLINE Vec sin(Vec x) {
  return all_within(x, -kMaxAngle, kMaxAngle) ? hn::Sin(kFloats, x) : each_lane(x, sinf);
}

HWY_INLINE Vec cos(Vec x) {
  return all_within(x, -kMaxAngle, kMaxAngle) ? hn::Cos(kFloats, x) : each_lane(x, cosf);
}

// sin(x)^2 has the period pi, and no sign to restore.
HWY_INLINE Vec squared_sin(Vec x) {
  // (sin(r) / r - 1) / r^2 as a function of r^2, for |r| up to pi / 2.
  constexpr std::array kCoefficients = {2.60570368e-06F, -0.000198095702F, 0.00833306555F,
                                        -0.166666597F};
  constexpr float kPiHigh = 3.140625F;  // few bits, so that its multiples are exact
  constexpr auto kPiLow = static_cast<float>(std::numbers::pi - kPiHigh);
  constexpr float kRounder = 0x1.8p23F;
  if (HWY_UNLIKELY(!hn::AllTrue(kFloats, hn::Le(hn::Abs(x), splat(kMaxAngle))))) {
    const Vec sine = each_lane(x, sinf);
    return hn::Mul(sine, sine);
  }
  const Vec n = hn::Sub(hn::MulAdd(x, splat(std::numbers::inv_pi_v<float>), splat(kRounder)),
                        splat(kRounder));
  const Vec r = hn::NegMulAdd(n, splat(kPiLow), hn::NegMulAdd(n, splat(kPiHigh), x));
  const Vec square = hn::Mul(r, r);
  const Vec sine = hn::MulAdd(hn::Mul(r, square), polynomial(square, kCoefficients), r);
  return hn::Mul(sine, sine);
}

HWY_INLINE Vec atan(Vec x) {
  // (atan(r) / r - 1) / r^2 as a function of r^2, for |r| up to 1.
  constexpr std::array kCoefficients = {0.00292068603F, -0.0163679048F, 0.0432118252F,
                                        -0.0755221173F, 0.106660038F,   -0.142110556F,
                                        0.199937731F,   -0.333331525F};
  const Vec size = hn::Abs(x);
  const auto is_steep = hn::Gt(size, splat(1));
  const Vec r = hn::IfThenElse(is_steep, hn::Div(splat(1), size), size);
  const Vec square = hn::Mul(r, r);
  const Vec angle = hn::MulAdd(hn::Mul(r, square), polynomial(square, kCoefficients), r);
  return hn::CopySign(
      hn::IfThenElse(is_steep, hn::Sub(splat(std::numbers::pi_v<float> / 2), angle), angle), x);
}

HWY_INLINE Vec elu(Vec x, Vec alpha) {
  const Vec negative = hn::Expm1(kFloats, at_most(at_least(x, -20), 0));  // it is -1 from there on
  return hn::IfThenElse(hn::Lt(x, zero()), hn::Mul(alpha, negative), x);
}

HWY_INLINE Vec hard_sigmoid(Vec x, Vec alpha, Vec beta) {
  return at_most(at_least(hn::MulAdd(x, alpha, beta), 0), 1);
}

template <Opcode kOpcode>
HWY_INLINE Vec apply(Vec a, Vec b, Vec c, Vec alpha, Vec beta) {
  using enum Opcode;
  switch (kOpcode) {
    case kCopy:
      return a;
    case kNeg:
      return hn::Neg(a);
    case kAbs:
      return hn::Abs(a);
    case kSqrt:
      return hn::Sqrt(a);
    case kReciprocal:
      return hn::Div(splat(1), a);
    case kCeil:
      return hn::Ceil(a);
    case kFloor:
      return hn::Floor(a);
    case kRound:
      return hn::Round(a);
    case kExp:
      return exp(a);
    case kTanh:
      return tanh(a);
    case kSigmoid:
      return sigmoid(a);
    case kErf:
      return erf(a);
    case kGelu:
      return gelu(a);
    case kTanhGelu:
      return tanh_gelu(a);
    case kSilu:
      return gated(a, hn::Mul(a, splat(std::numbers::log2e_v<float>)));
    case kSoftplus:
      return softplus(a);
    case kLog:
      return log(a);
    case kSin:
      return sin(a);
    case kCos:
      return cos(a);
    case kAtan:
      return atan(a);
    case kElu:
      return elu(a, alpha);
    case kHardSigmoid:
      return hard_sigmoid(a, alpha, beta);
    case kHardSwish:
      return hn::Mul(a, hard_sigmoid(a, splat(1.0F / 6), splat(0.5F)));
    case kRelu:
      return relu(a);
    case kLeakyRelu:
      return leaky_relu(a, alpha);
    case kIsNan:
      return truth(hn::IsNaN(a));
    case kIsZero:
      return truth(hn::Eq(a, zero()));
    case kIsNotZero:
      return truth(hn::Not(hn::Eq(a, zero())));
    case kPRelu:
      return leaky_relu(a, b);
    case kAdd:
      return hn::Add(a, b);
    case kSub:
      return hn::Sub(a, b);
    case kMul:
      return hn::Mul(a, b);
    case kDiv:
      return hn::Div(a, b);
    case kMin:
      return keeping_nan(a, b, hn::Min(a, b));
    case kMax:
      return keeping_nan(a, b, hn::Max(a, b));
    case kEqual:
      return truth(hn::Eq(a, b));
    case kLess:
      return truth(hn::Lt(a, b));
    case kLessOrEqual:
      return truth(hn::Le(a, b));
    case kGreater:
      return truth(hn::Gt(a, b));
    case kGreaterOrEqual:
      return truth(hn::Ge(a, b));
    case kSnake:
      return hn::MulAdd(c, squared_sin(hn::Mul(a, b)), a);
    case kWhere:
      return hn::IfThenElse(hn::Eq(a, zero()), c, b);
  }
  return a;
}

// The loads of operands that an opcode does not have are compiled away.
template <Opcode kOpcode>
void execute(const float* a, const float* b, const float* c, float alpha, float beta, int64_t count,
             float* out) {
  for (int64_t i = 0; i < count; i += kLanes) {
    store(apply<kOpcode>(load(a + i), load(b + i), load(c + i), splat(alpha), splat(beta)),
          out + i);
  }
}

template <size_t... kIndex>
constexpr auto executors(std::index_sequence<kIndex...> /*opcodes*/) {
  return std::array{&execute<static_cast<Opcode>(kIndex)>...};
}

// A rectangle of the tile, held in registers as one dense run.
struct Part {
  Range rows;
  Range columns;

  int64_t count() const { return rows.size() * columns.size(); }

  // Whether memory with these strides can stand in for a register.
  bool is_dense(int64_t row_stride, int64_t column_stride) const {
    return count() % kLanes == 0 && column_stride == 1 &&
           (rows.size() == 1 || row_stride == columns.size());
  }
};

using Integers = hn::RebindToSigned<Floats>;
using Bytes = hn::Rebind<uint8_t, Floats>;

void bools_to_floats(const uint8_t* in, int64_t stride, int64_t count, float* out) {
  int64_t i = 0;
  for (; stride == 1 && i + kLanes <= count; i += kLanes) {
    const Vec x = hn::ConvertTo(kFloats, hn::PromoteTo(Integers(), hn::LoadU(Bytes(), in + i)));
    store(hn::Min(x, splat(1)), out + i);
  }
  for (; i < count; ++i) out[i] = in[i * stride] != 0 ? 1 : 0;
}

void floats_to_bools(const float* in, int64_t count, uint8_t* out) {
  int64_t i = 0;
  for (; i + kLanes <= count; i += kLanes) {
    hn::StoreU(hn::DemoteTo(Bytes(), hn::ConvertTo(Integers(), load(in + i))), Bytes(), out + i);
  }
  for (; i < count; ++i) out[i] = in[i] != 0 ? 1 : 0;
}

const float* fetch(const TileInput& input, const Part& part, Piece& piece) {
  const int64_t offset =
      part.rows.begin * input.row_stride + part.columns.begin * input.column_stride;
  const int64_t width = part.columns.size();
  if (input.is_bool) {
    for (int64_t row = 0; row < part.rows.size(); ++row) {
      const uint8_t* in = static_cast<const uint8_t*>(input.data) + offset + row * input.row_stride;
      bools_to_floats(in, input.column_stride, width, &piece[row * width]);
    }
  } else {
    const float* in = static_cast<const float*>(input.data) + offset;
    if (part.is_dense(input.row_stride, input.column_stride)) return in;
    copy_matrix(in, input.row_stride, input.column_stride, part.rows.size(), width, piece.data(),
                width);
  }
  std::fill(piece.begin() + part.count(), piece.begin() + round_up(part.count(), kLanes), 0.0F);
  return piece.data();
}

void put(const float* result, const PointwiseTile& tile, const Part& part) {
  const int64_t offset = part.rows.begin * tile.output_row_stride + part.columns.begin;
  const int64_t width = part.columns.size();
  if (!tile.output_is_bool) {
    return copy_matrix(result, width, 1, part.rows.size(), width,
                       static_cast<float*>(tile.output) + offset, tile.output_row_stride);
  }
  for (int64_t row = 0; row < part.rows.size(); ++row) {
    uint8_t* out = static_cast<uint8_t*>(tile.output) + offset + row * tile.output_row_stride;
    floats_to_bools(result + row * width, width, out);
  }
}

void evaluate(const PointwiseTile& tile) {
  static constexpr auto kExecutors =
      executors(std::make_index_sequence<static_cast<size_t>(Opcode::kWhere) + 1>());
  alignas(64) std::array<Piece, kMaxRegisters> pieces;
  std::array<const float*, kMaxRegisters> registers = {};

  // A transposed input is read in parts that are tall enough to use whole cache lines of it.
  int64_t width = std::min(tile.columns, kPieceSize);
  for (const TileInput& input : tile.inputs) {
    if (input.row_stride == 1 && input.column_stride > 1)
      width = std::min(width, kPieceSize / kBlock);
  }
  const int64_t height = kPieceSize / width;

  // What is the same in every part is fetched once: a scalar, or a row that fits.
  const auto is_uniform = [&](const TileInput& input) {
    return input.row_stride == 0 && (input.column_stride == 0 || width == tile.columns);
  };
  const Part largest = {{0, std::min(height, tile.rows)}, {0, width}};
  for (size_t i = 0; i < tile.inputs.size(); ++i) {
    if (is_uniform(tile.inputs[i])) registers[i] = fetch(tile.inputs[i], largest, pieces[i]);
  }

  for (int64_t row = 0; row < tile.rows; row += height) {
    for (int64_t column = 0; column < tile.columns; column += width) {
      const Part part = {{row, std::min(row + height, tile.rows)},
                         {column, std::min(column + width, tile.columns)}};
      size_t next = 0;
      for (const TileInput& input : tile.inputs) {
        if (!is_uniform(input)) registers[next] = fetch(input, part, pieces[next]);
        ++next;
      }
      const bool in_place = !tile.instructions.empty() && !tile.output_is_bool &&
                            part.is_dense(tile.output_row_stride, 1);
      for (const Instruction& instruction : tile.instructions) {
        float* out = pieces[next].data();
        if (in_place && &instruction == &tile.instructions.back()) {
          out = static_cast<float*>(tile.output) + row * tile.output_row_stride + column;
        }
        const auto [a, b, c] = instruction.operands;
        kExecutors[static_cast<size_t>(instruction.opcode)](registers[a], registers[b],
                                                            registers[c], instruction.alpha,
                                                            instruction.beta, part.count(), out);
        registers[next++] = out;
      }
      if (!in_place) put(registers[next - 1], tile, part);
    }
  }
}

template <Opcode kOpcode>
void execute_in_place(float* data, int64_t rows, int64_t row_stride, int64_t columns) {
  for (int64_t column = 0; column < columns; column += kLanes) {
    const int64_t count = columns - column;
    float* at = data + column;
    for (int64_t row = 0; row < rows; ++row, at += row_stride) {
      store_some(apply<kOpcode>(load_some(at, count), zero(), zero(), zero(), zero()), at, count);
    }
  }
}

template <size_t... kIndex>
constexpr auto in_place_executors(std::index_sequence<kIndex...> /*functions*/) {
  return std::array{&execute_in_place<kSinkFunctions[kIndex]>...};
}

}  // namespace

void apply_in_place(Opcode function, float* data, int64_t rows, int64_t row_stride,
                    int64_t columns) {
  static constexpr auto kExecutors =
      in_place_executors(std::make_index_sequence<kSinkFunctions.size()>());
  size_t index = 0;
  while (kSinkFunctions[index] != function) ++index;
  kExecutors[index](data, rows, row_stride, columns);
}

void add_pointwise(KernelTable& table) { table.evaluate = evaluate; }

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
