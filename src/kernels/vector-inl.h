// What every kernel file shares. Included once for each instruction set.
#if defined(LINNET_KERNELS_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_KERNELS_VECTOR_INL_H
#undef LINNET_KERNELS_VECTOR_INL_H
#else
#define LINNET_KERNELS_VECTOR_INL_H
#endif

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/highway-inl.h"
#include "kernels/kernels.h"

// At -O2, g++ keeps an array of vectors in registers only if the loops over it are unrolled.
#undef LINNET_UNROLL
#define LINNET_UNROLL _Pragma("GCC unroll 32")

// V8 issues all the loads of a loop's body before its arithmetic, so more than one step of depth
// spills the tile, which loses over a third of the speed.
#ifdef __wasm__
#define LINNET_STEPS_OF_DEPTH _Pragma("nounroll")
#else
#define LINNET_STEPS_OF_DEPTH
#endif

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

using Floats = hn::ScalableTag<float>;
using Vec = hn::Vec<Floats>;
constexpr Floats kFloats;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);

// A register tile is kTileRows by two vectors. The rest of the registers hold its operands.
constexpr int64_t kPanelVectors = 2;
constexpr int64_t kPanelWidth = kPanelVectors * kLanes;
constexpr bool kHas32Registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;
// 64-bit Arm multiplies by a lane, so one load gives a row's factors for four steps of depth. Its
// cores load only one or two vectors a cycle, so that is worth a shorter tile, whose 16 sums leave
// room for the weights of those steps.
constexpr bool kMultipliesByLane = HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64;
constexpr int kTileRows = HWY_TARGET == HWY_AVX3   ? 12
                          : kMultipliesByLane      ? 8
                          : HWY_TARGET == HWY_AVX2 ? 6
                                                   : 5;

constexpr bool kUnrollsDepth = HWY_TARGET != HWY_WASM;

// Each kernel file adds its own.
void add_products(KernelTable& table);
void add_recurrent(KernelTable& table);
void add_row_products(KernelTable& table);

void add_winograd(KernelTable& table);
void add_windows(KernelTable& table);
void add_attention(KernelTable& table);
void add_decoding(KernelTable& table);
void add_staging(KernelTable& table);
void add_toom_cook(KernelTable& table);
void add_fourier(KernelTable& table);
void add_pointwise(KernelTable& table);
void add_normalizations(KernelTable& table);
void add_axes(KernelTable& table);
void add_noise(KernelTable& table);
void add_copies(KernelTable& table);

void copy_matrix(const float* source, int64_t row_stride, int64_t column_stride, int64_t rows,
                 int64_t columns, float* target, int64_t target_stride);

void apply_in_place(Opcode function, float* data, int64_t rows, int64_t row_stride,
                    int64_t columns);

// Moves a pointer on, hiding the result from the optimiser. In unrolled loops g++ otherwise works
// out every address beforehand and spills them all, which costs more than the arithmetic.
template <typename T>
HWY_INLINE void advance(T*& pointer, int64_t step) {
  pointer += step;
  asm("" : "+r"(pointer));
}

HWY_INLINE Vec splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Vec zero() { return hn::Zero(kFloats); }
HWY_INLINE Vec load(const float* data) { return hn::LoadU(kFloats, data); }
HWY_INLINE void store(Vec value, float* data) { hn::StoreU(value, kFloats, data); }

// sum + a * b, in place and in order. Left to itself, g++ interleaves the steps of an unrolled
// loop, moves sums from register to register, and spills some.
HWY_INLINE Vec accumulate(Vec sum, Vec a, Vec b) {
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
  auto raw = sum.raw;
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
  return Vec{raw};
#else
  return hn::MulAdd(a, b, sum);
#endif
}

// Four steps of depth of a tile, for kMultipliesByLane. `left(row)` points to that row's factors,
// and `sum(row, vector)` gives a sum.
template <int kRows, int kVectors, typename Left, typename Sum>
HWY_INLINE void accumulate_by_lane([[maybe_unused]] const Left& left,
                                   [[maybe_unused]] const float* right,
                                   [[maybe_unused]] const Sum& sum) {
#if HWY_TARGET == HWY_NEON && HWY_ARCH_ARM_A64
  float32x4_t factors[kRows];
  LINNET_UNROLL
  for (int row = 0; row < kRows; ++row) factors[row] = vld1q_f32(left(row));
  const auto step = [&]<int kStep>() HWY_ATTR {
    LINNET_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      const float32x4_t weights = vld1q_f32(right + kStep * kPanelWidth + i * kLanes);
      LINNET_UNROLL
      for (int row = 0; row < kRows; ++row) {
        sum(row, i) = Vec(vfmaq_laneq_f32(sum(row, i).raw, weights, factors[row], kStep));
      }
    }
  };
  step.template operator()<0>();
  step.template operator()<1>();
  step.template operator()<2>();
  step.template operator()<3>();
#endif
}

// Like load(), it assumes no alignment at all.
HWY_INLINE float load_one(const float* data) {
  float value = 0;
  std::memcpy(&value, static_cast<const void*>(data), sizeof(value));
  return value;
}

// These touch only the first `count` elements, if that is less than a vector; the rest load as 0.
HWY_INLINE Vec load_some(const float* data, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) return load(data);
#if HWY_TARGET == HWY_AVX3
  return hn::MaskedLoad(hn::FirstN(kFloats, std::max<int64_t>(count, 0)), kFloats, data);
#else
  std::array<float, kLanes> lanes = {};
  for (int64_t i = 0; i < count; ++i) lanes[i] = load_one(data + i);
  return load(lanes.data());
#endif
}

HWY_INLINE void store_some(Vec value, float* data, int64_t count) {
  if (HWY_LIKELY(count >= kLanes)) return store(value, data);
#if HWY_TARGET == HWY_AVX3
  hn::BlendedStore(value, hn::FirstN(kFloats, count), kFloats, data);
#else
  std::array<float, kLanes> lanes;
  store(value, lanes.data());
  for (int64_t i = 0; i < count; ++i) data[i] = lanes[i];
#endif
}

HWY_INLINE float sum_of_lanes(Vec value) { return hn::GetLane(hn::SumOfLanes(kFloats, value)); }

// These keep a NaN in x. x86's instructions do so by giving their second operand.
constexpr bool kIsX86 = HWY_TARGET == HWY_SSE4 || HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3;

HWY_INLINE Vec at_most(Vec x, Vec limit) {
  return kIsX86 ? hn::Min(limit, x) : hn::IfThenElse(hn::Gt(x, limit), limit, x);
}

HWY_INLINE Vec at_least(Vec x, Vec limit) {
  return kIsX86 ? hn::Max(limit, x) : hn::IfThenElse(hn::Lt(x, limit), limit, x);
}

HWY_INLINE Vec at_most(Vec x, float limit) { return at_most(x, splat(limit)); }
HWY_INLINE Vec at_least(Vec x, float limit) { return at_least(x, splat(limit)); }
HWY_INLINE Vec relu(Vec x) { return at_least(x, zero()); }

HWY_INLINE Vec leaky_relu(Vec x, Vec slope) {
  return hn::IfThenElse(hn::Lt(x, zero()), hn::Mul(x, slope), x);
}

HWY_INLINE Vec activate(Vec x, Activation activation) {
  if (activation.kind == Activation::Kind::kNone) return x;
  return activation.kind == Activation::Kind::kRelu ? relu(x)
                                                    : leaky_relu(x, splat(activation.slope));
}

template <int kRows>
HWY_INLINE void activate(Vec (&rows)[kRows], Activation activation) {
  if (activation.kind == Activation::Kind::kLeakyRelu) {
    LINNET_UNROLL
    for (Vec& x : rows) x = leaky_relu(x, splat(activation.slope));
  } else if (activation.kind == Activation::Kind::kRelu) {
    LINNET_UNROLL
    for (Vec& x : rows) x = relu(x);
  }
}

// Calls visit(sum, address, lanes), where the rows are `stride` apart from `first`. The last vector
// has `count` lanes, or is whole.
template <int kVectors, int kRows, typename Float, typename Visitor>
HWY_INLINE void along_rows(Vec (*sums)[kRows], Float* first, int64_t stride, int64_t count,
                           const Visitor& visit) {
  LINNET_UNROLL
  for (int row = 0; row < kRows; ++row, advance(first, stride)) {
    LINNET_UNROLL
    for (int i = 0; i < kVectors; ++i) {
      visit(sums[i][row], first + i * kLanes, i + 1 < kVectors ? kLanes : count);
    }
  }
}

// Finishes sums[vector][i], which have their bias already, as the rows row + i * step. Those count
// from sink.rows.begin. The last vector has `count` columns, or is whole.
template <int kVectors, int kRows>
HWY_INLINE void deliver_vectors(Vec (*sums)[kRows], const Sink& sink, int64_t row, int64_t step,
                                int64_t column, int64_t count) {
  for (const Sink::Operand& addend : sink.addends) {
    if (addend.data == nullptr) break;
    along_rows<kVectors>(sums, addend.data + row * addend.row_stride + column,
                         step * addend.row_stride, count,
                         [](Vec& sum, const float* in, int64_t lanes)
                             HWY_ATTR { sum = hn::Add(sum, load_some(in, lanes)); });
  }
  LINNET_UNROLL
  for (int i = 0; i < kVectors; ++i) {
    if (sink.scale.data != nullptr) {
      along_rows<1>(
          sums + i, sink.scale.data + row * sink.scale.row_stride, step * sink.scale.row_stride, 1,
          [](Vec& sum, const float* in, int64_t) HWY_ATTR { sum = hn::Mul(sum, splat(*in)); });
    }
    if (sink.activation.kind == Activation::Kind::kClamp) {
      LINNET_UNROLL
      for (Vec& x : sums[i]) x = at_most(at_least(x, sink.activation.low), sink.activation.high);
    } else {
      activate(sums[i], sink.activation);
    }
  }
  float* out = sink.data + row * sink.row_stride + column;
  const int64_t stride = step * sink.row_stride;
  along_rows<kVectors>(sums, out, stride, count,
                       [](Vec sum, float* target, int64_t lanes)
                           HWY_ATTR { store_some(sum, target, lanes); });
  if (sink.function != Opcode::kCopy) {
    apply_in_place(sink.function, out, kRows, stride,
                   (kVectors - 1) * kLanes + std::min(count, kLanes));
  }
}

template <int kRows>
HWY_INLINE void deliver(Vec (&sums)[kRows], const Sink& sink, int64_t row, int64_t step,
                        int64_t column, int64_t count) {
  deliver_vectors<1>(&sums, sink, row, step, column, count);
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
