// Work on codes that needs no weights. The plain loops here are left for the compiler to vectorise.
#pragma once

#include "kernels/integer/vectors-inl.h"

namespace linnet::kernels::integer {

template <typename V>
class Elements {
 public:
  static void quantize(const float* reals, int64_t count, float scale, const CodeRounding& rounding,
                       uint8_t* codes) {
    const Floats divisor = V::splat(scale);
    const Floats low = V::splat(rounding.low);
    round_all(reals, count, rounding, codes, [&](Bytes bits) {
      const Floats numbers = V::template as<Floats>(bits) / divisor;
      return numbers > low ? numbers : low;
    });
  }

  static void round_means(const int32_t* sums, int64_t count, float divisor, float scale,
                          float offset, const CodeRounding& rounding, uint8_t* codes) {
    round_all(sums, count, rounding, codes, [&](Bytes bits) {
      const Floats means = V::to_floats(V::template as<Ints>(bits)) / divisor;
      return V::fma(means, V::splat(scale), V::splat(offset));
    });
  }

  static void dequantize(const uint8_t* __restrict codes, int64_t count, float zero, float scale,
                         float* __restrict reals) {
    for (int64_t i = 0; i < count; ++i) reals[i] = (static_cast<float>(codes[i]) - zero) * scale;
  }

  static void combine(const CodeArithmetic& arithmetic, Rows a, Rows b, const Block& result) {
    const Floats first = V::splat(arithmetic.first);
    const Floats second = V::splat(arithmetic.second);
    const Floats scale = V::splat(arithmetic.scale);
    const Floats offset = V::splat(arithmetic.offset);
    if (arithmetic.multiplies) {
      round_pairs(a, b, arithmetic.rounding, result, [=](Floats x, Floats y) {
        return V::fma((x - first) * (y - second), scale, offset);
      });
    } else {
      round_pairs(a, b, arithmetic.rounding, result,
                  [=](Floats x, Floats y) { return V::fma(x, first, V::fma(y, second, offset)); });
    }
  }

  static void look_up(const uint8_t* entries, Rows codes, const Block& result) {
    const typename V::Table table(entries);
    fill(result, [&](int64_t row, int64_t column, int64_t count) {
      return table.look_up(V::load_part(codes.data + row * codes.stride + column, count));
    });
  }

  static void maximum(Rows codes, const int64_t* taps, int64_t tap_count, const Block& result) {
    fill(result, [&](int64_t row, int64_t column, int64_t count) {
      const uint8_t* own = codes.data + row * codes.stride + column;
      Bytes largest = {};
      for (int64_t tap = 0; tap < tap_count; ++tap) {
        const Bytes next = V::load_part(own + taps[tap], count);
        largest = next > largest ? next : largest;
      }
      return largest;
    });
  }

  static void accumulate(Rows codes, int64_t rows, int64_t columns, int32_t* __restrict sums) {
    if (columns == 1 && codes.stride == 1) {
      for (int64_t row = 0; row < rows; ++row) *sums += codes.data[row];
      return;
    }
    for (int64_t row = 0; row < rows; ++row) {
      const uint8_t* __restrict line = codes.data + row * codes.stride;
      for (int64_t column = 0; column < columns; ++column) sums[column] += line[column];
    }
  }

  static void transpose(Rows codes, const Block& block) {
    const Block result = block;
    if (result.columns == 3 && result.stride == 3) return interleave<3>(codes, result);
    if (result.columns == 4 && result.stride == 4) return interleave<4>(codes, result);
    constexpr int64_t kSide = 32;
    for (int64_t left = 0; left < result.columns; left += kSide) {
      const int64_t right = V::least(left + kSide, result.columns);
      for (int64_t row = 0; row < result.rows; ++row) {
        for (int64_t column = left; column < right; ++column) {
          result.data[row * result.stride + column] = codes.data[column * codes.stride + row];
        }
      }
    }
  }

 private:
  using Bytes = typename V::Bytes;
  using Ints = typename V::Ints;
  using Floats = typename V::Floats;

  // compute(row, column, count) gives a vector, of which `count` bytes are wanted.
  template <typename Compute>
  LINNET_INLINE static void fill(const Block result, const Compute& compute) {
    for (int64_t row = 0; row < result.rows; ++row) {
      uint8_t* line = result.data + row * result.stride;
      int64_t column = 0;
      for (; column + V::kBytes <= result.columns; column += V::kBytes) {
        V::store(line + column, compute(row, column, V::kBytes));
      }
      const int64_t rest = result.columns - column;
      if (rest > 0) V::store_part(line + column, compute(row, column, rest), rest);
    }
  }

  // `source` has `count` elements of 32 bits.
  template <typename Convert>
  LINNET_INLINE static void round_all(const void* source, int64_t count,
                                      const CodeRounding& rounding, uint8_t* codes,
                                      const Convert& convert) {
    const Rounder<V> rounder(rounding);
    fill({codes, 0, 1, count}, [&](int64_t /*row*/, int64_t column, int64_t wanted) {
      const uint8_t* bytes = static_cast<const uint8_t*>(source) + 4 * column;
      Ints rounded[4] = {};
      LINNET_UNROLL
      for (int v = 0; v < 4; ++v) {
        const int64_t left = V::least(V::kBytes, 4 * wanted - v * V::kBytes);
        if (left > 0)
          rounded[v] = rounder.round(convert(V::load_part(bytes + v * V::kBytes, left)));
      }
      return V::in_order(rounder.codes(rounded));
    });
  }

  // The lanes that V::narrow takes as its operand number `vector`.
  LINNET_INLINE static Floats widened(Bytes codes, int vector) {
    const Bytes words = V::zip8(codes, Bytes{}, vector >= 2);
    return V::to_floats(V::template as<Ints>(V::zip16(words, Bytes{}, vector % 2 == 1)));
  }

  template <typename Combine>
  LINNET_INLINE static void round_pairs(Rows a, Rows b, const CodeRounding& rounding,
                                        const Block& result, const Combine& combine) {
    const Rounder<V> rounder(rounding);
    fill(result, [&](int64_t row, int64_t column, int64_t count) {
      const Bytes x = V::load_part(a.data + row * a.stride + column, count);
      const Bytes y = V::load_part(b.data + row * b.stride + column, count);
      Ints rounded[4];
      LINNET_UNROLL
      for (int v = 0; v < 4; ++v) rounded[v] = rounder.round(combine(widened(x, v), widened(y, v)));
      return rounder.codes(rounded);
    });
  }

  // From the planes of a picture to its pixels.
  template <int kPlanes>
  static void interleave(Rows planes, const Block result) {
    const uint8_t* __restrict source = planes.data;
    uint8_t* __restrict target = result.data;
    for (int64_t row = 0; row < result.rows; ++row) {
      LINNET_UNROLL
      for (int plane = 0; plane < kPlanes; ++plane) {
        target[row * kPlanes + plane] = source[plane * planes.stride + row];
      }
    }
  }
};

}  // namespace linnet::kernels::integer
