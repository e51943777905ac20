// Vectors of 16 bytes in the compiler's own terms. SSE2 and NEON replace what they do better.
#pragma once

#include "kernels/integer/routines-inl.h"

namespace linnet::kernels::integer {

template <typename Tag>
struct Portable : Vectors<16, Tag> {
  using Base = Vectors<16, Tag>;
  using Bytes = VectorOf<uint8_t, 16>::Type;
  using Words = VectorOf<int16_t, 16>::Type;
  using Ints = VectorOf<int32_t, 16>::Type;
  using Wrapping = VectorOf<uint32_t, 16>::Type;
  using Floats = VectorOf<float, 16>::Type;
  static constexpr int kTileRows = 4;
  static constexpr int kNarrowTileRows = 4;
  static constexpr int kTileVectors = 2;

  // The product is exact in double precision.
  LINNET_INLINE static Floats fma(Floats a, Floats b, Floats c) {
    Floats result;
    LINNET_UNROLL
    for (int i = 0; i < 4; ++i) result[i] = static_cast<float>(double{a[i]} * b[i] + c[i]);
    return result;
  }

  LINNET_INLINE static Floats min(Floats a, Floats b) { return a < b ? a : b; }

  // From 2^23 on, floats are whole, and their bits count up by one.
  LINNET_INLINE static Ints round(Floats numbers) {
    const Floats low = Base::splat(-1024);
    const Floats whole = Base::splat(3 << 22);
    return Base::template as<Ints>((numbers > low ? numbers : low) + whole) -
           Base::template as<Ints>(whole);
  }

  LINNET_INLINE static Bytes zip8(Bytes a, Bytes b, bool high) {
    return high ? __builtin_shufflevector(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14,
                                          30, 15, 31)
                : __builtin_shufflevector(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7,
                                          23);
  }

  LINNET_INLINE static Bytes zip16(Bytes first, Bytes second, bool high) {
    const auto a = Base::template as<Words>(first);
    const auto b = Base::template as<Words>(second);
    return Base::template as<Bytes>(high ? __builtin_shufflevector(a, b, 4, 12, 5, 13, 6, 14, 7, 15)
                                         : __builtin_shufflevector(a, b, 0, 8, 1, 9, 2, 10, 3, 11));
  }

  LINNET_INLINE static Bytes narrow(Ints a, Ints b, Ints c, Ints d, Words zero) {
    const Ints all[] = {a, b, c, d};
    Bytes codes = {};
    for (int i = 0; i < 16; ++i) {
      const int32_t code = all[i / 4][i % 4] + zero[0];
      codes[i] = static_cast<uint8_t>(code < 0 ? 0 : code);  // the upper limit has been applied
    }
    return codes;
  }

  LINNET_INLINE static Bytes in_order(Bytes bytes) { return bytes; }

  struct Table {
    explicit Table(const uint8_t* all) : entries(all) {}

    Bytes look_up(Bytes codes) const {
      for (int i = 0; i < 16; ++i) codes[i] = entries[codes[i]];
      return codes;
    }

    const uint8_t* entries;
  };

  struct WordDot : DotOf<Operands::kWords> {
    struct Operand {
      Wrapping low;
      Wrapping high;
    };

    LINNET_INLINE static Operand operand(Bytes bytes) {
      const Ints low = Base::template as<Ints>(Base::template as<Wrapping>(bytes) << 16) >> 16;
      return {Base::template as<Wrapping>(low),
              Base::template as<Wrapping>(Base::template as<Ints>(bytes) >> 16)};
    }
    LINNET_INLINE static Operand load(const uint8_t* at) {
      return operand(Base::template load<Bytes>(at));
    }
    LINNET_INLINE static Operand splat(const uint8_t* at) {
      return operand(Base::template as<Bytes>(Base::template load<int32_t>(at) + Ints{}));
    }
    LINNET_INLINE static Ints add(Ints sums, const Operand& x, const Operand& w) {
      return Base::template as<Ints>(Base::template as<Wrapping>(sums) + x.low * w.low +
                                     x.high * w.high);
    }
  };
};

}  // namespace linnet::kernels::integer
