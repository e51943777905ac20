// What every kernel file shares. Included once for each instruction set.
#if defined(LINNET_KERNELS_VECTOR_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_KERNELS_VECTOR_INL_H
#undef LINNET_KERNELS_VECTOR_INL_H
#else
#define LINNET_KERNELS_VECTOR_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "kernels/kernels.h"

static_assert(HWY_MAJOR >= 1,
              "Linnet needs Highway 1.0 or later, as in Debian 12 and Ubuntu 24.04");

// At -O2, g++ keeps an array of vectors in registers only if the loops over it are unrolled.
#undef LINNET_UNROLL
#define LINNET_UNROLL _Pragma("GCC unroll 32")

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Floats = hn::ScalableTag<float>;
using Vec = hn::Vec<Floats>;
constexpr Floats kFloats;
constexpr int64_t kLanes = hn::MaxLanes(kFloats);

// A register tile is kTileRows by two vectors. The rest of the registers hold its operands.
constexpr int64_t kPanelVectors = 2;
constexpr int64_t kPanelWidth = kPanelVectors * kLanes;
constexpr bool kHas32Registers = HWY_TARGET == HWY_AVX3 || HWY_ARCH_ARM_A64;
constexpr int kTileRows = kHas32Registers ? 12 : (HWY_TARGET == HWY_AVX2 ? 6 : 5);

// Each kernel file adds its own.
void add_products(KernelTable& table);
void add_recurrent(KernelTable& table);
void add_staging(KernelTable& table);
void add_toom_cook(KernelTable& table);
void add_pointwise(KernelTable& table);
void add_normalizations(KernelTable& table);
void add_axes(KernelTable& table);
void add_noise(KernelTable& table);
void add_copies(KernelTable& table);

void copy_matrix(const float* source, int64_t row_stride, int64_t column_stride, int64_t rows,
                 int64_t columns, float* target, int64_t target_stride);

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

HWY_INLINE Vec relu(Vec x) { return hn::IfThenZeroElse(hn::Lt(x, zero()), x); }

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

// Finishes sums that have their bias already: `count` columns, up to a vector, of the rows
// row + i * step. Those count from sink.rows.begin.
template <int kRows>
HWY_INLINE void deliver(Vec (&sums)[kRows], const Sink& sink, int64_t row, int64_t step,
                        int64_t column, int64_t count) {
  for (const Sink::Operand& addend : sink.addends) {
    if (addend.data == nullptr) break;
    const float* in = addend.data + row * addend.row_stride + column;
    const int64_t stride = step * addend.row_stride;
    LINNET_UNROLL
    for (Vec& sum : sums) {
      sum = hn::Add(sum, load_some(in, count));
      advance(in, stride);
    }
  }
  if (sink.scale.data != nullptr) {
    const float* in = sink.scale.data + row * sink.scale.row_stride;
    const int64_t stride = step * sink.scale.row_stride;
    LINNET_UNROLL
    for (Vec& sum : sums) {
      sum = hn::Mul(sum, splat(*in));
      advance(in, stride);
    }
  }
  activate(sums, sink.activation);
  float* out = sink.data + row * sink.row_stride + column;
  const int64_t stride = step * sink.row_stride;
  LINNET_UNROLL
  for (const Vec& sum : sums) {
    store_some(sum, out, count);
    advance(out, stride);
  }
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
