// What all targets share. A target V has these types, kLanes, the size of its register tile, and:
//
//   fma, min, round             on Floats; round gives Ints, and may saturate downwards
//   zip8, zip16                 interleave the low or the high halves of each 16 bytes
//   narrow(a, b, c, d, zero)    adds `zero` and saturates: each 16 bytes take four lanes of each
//   in_order                    puts those in the order a, b, c, d
//   load_part, store_part       the first bytes of a vector
//   Table                       looks up a vector of codes
//   WordDot                     a step of a product; perhaps also ByteDot, or PairDot
//
// Everything is a template of the target, so that no code is shared between instruction sets.
#pragma once

#include <cstring>

#include "kernels/integer/integer.h"

#define LINNET_INLINE [[gnu::always_inline]] inline
#define LINNET_UNROLL _Pragma("GCC unroll 32")

// Without this, g++ 12 copies and spills the sums of an x86 register tile in its inner loop.
#if defined(__clang__) || !defined(__x86_64__)
#define LINNET_REGISTER_TILE [[gnu::noinline]]
#else
#define LINNET_REGISTER_TILE [[gnu::noinline, gnu::optimize("no-tree-coalesce-vars")]]
#endif

namespace linnet::kernels::integer {

template <typename T, int kBytes>
struct VectorOf {
  typedef T Type __attribute__((vector_size(kBytes)));  // NOLINT(modernize-use-using): g++ needs it
};

template <int kVectorBytes, typename Tag>
struct Vectors {
  static constexpr int64_t kBytes = kVectorBytes;
  static constexpr int64_t kLanes = kBytes / 4;
  using Bytes = typename VectorOf<uint8_t, kVectorBytes>::Type;
  using Words = typename VectorOf<int16_t, kVectorBytes>::Type;
  using Ints = typename VectorOf<int32_t, kVectorBytes>::Type;
  using Wrapping = typename VectorOf<uint32_t, kVectorBytes>::Type;
  using Floats = typename VectorOf<float, kVectorBytes>::Type;

  template <typename To, typename From>
  LINNET_INLINE static To as(From from) {
    return __builtin_bit_cast(To, from);
  }

  template <typename T>
  LINNET_INLINE static T load(const void* from) {
    T value;
    std::memcpy(&value, from, sizeof value);
    return value;
  }

  template <typename T>
  LINNET_INLINE static void store(void* to, T value) {
    std::memcpy(to, &value, sizeof value);
  }

  // Keeps g++ from rewriting the addresses of a loop into more of them.
  template <typename T>
  LINNET_INLINE static void hide(T& scalar) {
    asm("" : "+r"(scalar));
  }

  LINNET_INLINE static Floats splat(float value) { return value - Floats{}; }
  LINNET_INLINE static Floats to_floats(Ints ints) { return __builtin_convertvector(ints, Floats); }
  LINNET_INLINE static int64_t least(int64_t a, int64_t b) { return a < b ? a : b; }

  LINNET_INLINE static Bytes load_part(const uint8_t* from, int64_t count) {
    if (count == kBytes) return load<Bytes>(from);
    uint8_t part[kBytes] = {};
    std::memcpy(part, from, count);
    return load<Bytes>(part);
  }

  // A call of memcpy would make the caller spill its vectors, even where it is not taken.
  LINNET_INLINE static void store_part(uint8_t* to, Bytes bytes, int64_t count) {
    if (count == kBytes) return store(to, bytes);
    uint8_t whole[kBytes];
    store(whole, bytes);
    int64_t done = 0;
    LINNET_UNROLL
    for (int64_t size = kBytes / 2; size > 0; size /= 2) {
      if ((count & size) == 0) continue;
      std::memcpy(to + done, whole + done, size);
      done += size;
    }
  }
};

// Staged words are centred, so that Winograd's sums stay small.
template <Operands kKind, int kSubtracted = kKind == Operands::kWords ? 128 : 0>
struct DotOf {
  static constexpr Operands kOperands = kKind;
  static constexpr int kShift = kSubtracted;
};

// A step of a product, where the processor takes both operands as they lie. It lacks only
// add(sums, input, weights).
template <typename V, typename Kind>
struct PlainDot : Kind {
  using Operand = typename V::Bytes;

  LINNET_INLINE static Operand operand(typename V::Bytes bytes) { return bytes; }
  LINNET_INLINE static Operand load(const uint8_t* at) { return V::template load<Operand>(at); }
  LINNET_INLINE static Operand splat(const uint8_t* at) {
    return V::template as<Operand>(V::template load<int32_t>(at) + typename V::Ints{});
  }
};

// A CodeRounding in registers.
template <typename V>
class Rounder {
 public:
  using Bytes = typename V::Bytes;
  using Ints = typename V::Ints;
  using Floats = typename V::Floats;

  LINNET_INLINE explicit Rounder(const CodeRounding& rounding)
      : high_(V::splat(rounding.high)),
        zero_(static_cast<int16_t>(rounding.zero) + typename V::Words{}),
        lowest_(static_cast<uint8_t>(V::round(V::splat(rounding.low))[0] + rounding.zero) +
                Bytes{}) {}

  LINNET_INLINE Ints round(Floats numbers) const { return V::round(V::min(high_, numbers)); }

  // In the order of V::narrow. The lower limit is cheaper to apply to bytes.
  LINNET_INLINE Bytes codes(const Ints (&rounded)[4]) const {
    const Bytes bytes = V::narrow(rounded[0], rounded[1], rounded[2], rounded[3], zero_);
    return bytes > lowest_ ? bytes : lowest_;
  }

 private:
  Floats high_;
  typename V::Words zero_;
  Bytes lowest_;
};

}  // namespace linnet::kernels::integer
