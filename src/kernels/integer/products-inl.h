// Convolutions and matrix products, a register tile at a time.
#pragma once

#include "kernels/integer/vectors-inl.h"

namespace linnet::kernels::integer {

// Stores rows of sums as their Finish says. Up to four vectors make a row.
template <typename V, int kVectors>
class RowWriter {
 public:
  using Ints = typename V::Ints;
  using Floats = typename V::Floats;

  LINNET_INLINE RowWriter(const Finish& finish, int64_t columns)
      : finish_(finish),
        scales_(finish.scales),
        offsets_(finish.offsets),
        columns_(columns),
        rounder_(finish.rounding) {}

  LINNET_INLINE Ints start(int vector) const {
    return V::template load<Ints>(finish_.starts + vector * V::kLanes);
  }

  LINNET_INLINE typename V::Bytes codes(const Ints (&sums)[kVectors]) const {
    Ints rounded[4];
    LINNET_UNROLL
    for (int v = 0; v < 4; ++v) {
      rounded[v] = v < kVectors ? rounder_.round(scaled(sums[v], v)) : rounded[v - kVectors];
    }
    return rounder_.codes(rounded);
  }

  // The bits of an int32 or a float.
  LINNET_INLINE typename V::Bytes wide(Ints sums, int vector) const {
    if (finish_.result == Result::kSums) return V::template as<typename V::Bytes>(sums);
    const Floats low = V::splat(finish_.rounding.low);
    const Floats reals = V::min(V::splat(finish_.rounding.high), scaled(sums, vector));
    return V::template as<typename V::Bytes>(reals < low ? low : reals);
  }

  LINNET_INLINE void write_codes(const Ints (&sums)[kVectors], uint8_t* row) const {
    V::store_part(row, V::in_order(codes(sums)), columns_);
  }

  LINNET_INLINE void write_wide(const Ints (&sums)[kVectors], uint8_t* row) const {
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) {
      V::store_part(row + v * V::kBytes, wide(sums[v], v),
                    V::least(V::kBytes, 4 * columns_ - v * V::kBytes));
    }
  }

 private:
  LINNET_INLINE Floats scaled(Ints sums, int vector) const {
    return V::fma(V::to_floats(sums), V::template load<Floats>(scales_ + vector * V::kLanes),
                  V::template load<Floats>(offsets_ + vector * V::kLanes));
  }

  const Finish& finish_;
  const float* scales_;
  const float* offsets_;
  int64_t columns_;
  Rounder<V> rounder_;
};

// Calls visit.template operator()<n>() with the number of vectors that these columns fill.
template <typename V, int kVectors = V::kTileVectors, typename Visitor>
LINNET_INLINE void with_vectors(int64_t columns, const Visitor& visit) {
  if constexpr (kVectors > 1) {
    if (columns <= (kVectors - 1) * V::kLanes) return with_vectors<V, kVectors - 1>(columns, visit);
  }
  visit.template operator()<kVectors>();
}

template <typename V, typename Dot>
class Multiplier {
 public:
  static void multiply(const Product& product) {
    with_vectors<V>(product.columns, [&]<int kVectors>() {
      if (product.finish.result == Result::kCodes) return all_tiles<kVectors, true>(product);
      if (product.finish.result == Result::kSums && product.columns == kVectors * V::kLanes) {
        return all_tiles<kVectors, false>(product);
      }
      through_buffer<kVectors>(product);
    });
  }

  static void stage(const uint8_t* __restrict codes, int64_t count, uint8_t* __restrict staged) {
    if constexpr (Dot::kOperands == Operands::kWords) {
      auto* words = reinterpret_cast<int16_t*>(staged);
      for (int64_t i = 0; i < count; ++i) words[i] = static_cast<int16_t>(codes[i] - Dot::kShift);
    } else {
      for (int64_t i = 0; i < count; ++i) staged[i] = static_cast<uint8_t>(codes[i] - Dot::kShift);
    }
  }

 private:
  using Ints = typename V::Ints;

  // The weights that follow a product's are usually the next one's. Its tiles share out the
  // fetching of those, or else the next first tile would wait for them while the memory idles now.
  struct Ahead {
    uintptr_t address;  // perhaps of nothing
    int64_t step;
  };

  template <int kRows, int kVectors>
  LINNET_INLINE static void add_step(Ints (&sums)[kRows][kVectors],
                                     const uint8_t* const (&rows)[kRows], int64_t at,
                                     const uint8_t* weights) {
    typename Dot::Operand columns[kVectors];
    LINNET_UNROLL
    for (int v = 0; v < kVectors; ++v) columns[v] = Dot::load(weights + v * V::kBytes);
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const typename Dot::Operand input = Dot::splat(rows[row] + at);
      LINNET_UNROLL
      for (int v = 0; v < kVectors; ++v) sums[row][v] = Dot::add(sums[row][v], input, columns[v]);
    }
  }

  // A tile that hangs over the end repeats the last pixel. It gives codes, or whole vectors of
  // sums.
  template <int kRows, int kVectors, bool kGivesCodes>
  LINNET_REGISTER_TILE static void tile(const Product& product, int64_t first, Ahead ahead) {
    const int64_t last = product.pixel_count - 1 - first;
    const uint8_t* rows[kRows];
    Ints sums[kRows][kVectors];
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      rows[row] = product.input + product.pixels[first + V::least(row, last)];
      V::hide(rows[row]);
      LINNET_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[row][v] = V::template load<Ints>(product.finish.starts + v * V::kLanes);
      }
    }
    const uint8_t* weights = product.weights;
    const int64_t* run = product.runs;
    do {
      int64_t at = *run;
      const int64_t run_end = at + product.steps * kStepBytes;
      do {
        add_step(sums, rows, at, weights);
        // NOLINTNEXTLINE(performance-no-int-to-ptr): it may lie beyond the weights
        __builtin_prefetch(reinterpret_cast<const void*>(ahead.address), 0, 2);
        ahead.address += ahead.step;
        weights += kVectors * V::kBytes;
        at += kStepBytes;
        V::hide(at);
      } while (at != run_end);
    } while (++run != product.runs + product.run_count);

    const RowWriter<V, kVectors> writer(product.finish, product.columns);
    const int64_t stride = product.output_stride * (kGivesCodes ? 1 : 4);
    uint8_t* output = static_cast<uint8_t*>(product.output) + first * stride;
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      LINNET_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        if (!kGivesCodes) V::store(output + v * V::kBytes, sums[row][v]);
      }
      if (kGivesCodes) writer.write_codes(sums[row], output);
      output += row < last ? stride : 0;
    }
  }

  template <int kVectors, bool kGivesCodes>
  static void all_tiles(const Product& product) {
    constexpr int kRows = 2 * kVectors > V::kTileVectors ? V::kTileRows : V::kNarrowTileRows;
    constexpr int kFewerRows = kRows / 2 + 1;
    constexpr int64_t kWeightsInStep = kVectors * V::kBytes;
    const int64_t steps = product.run_count * product.steps;
    Ahead ahead = {reinterpret_cast<uintptr_t>(product.weights) +
                       static_cast<uintptr_t>(steps * kWeightsInStep),
                   V::least(64, kWeightsInStep * kRows / product.pixel_count + 1)};
    int64_t first = 0;
    for (; product.pixel_count - first > kFewerRows; first += kRows) {
      tile<kRows, kVectors, kGivesCodes>(product, first, ahead);
      ahead.address += steps * ahead.step;
    }
    const int64_t rest = product.pixel_count - first;
    if (rest == 1) tile<1, kVectors, kGivesCodes>(product, first, ahead);
    if (rest > 1) tile<kFewerRows, kVectors, kGivesCodes>(product, first, ahead);
  }

  template <int kVectors>
  static void through_buffer(const Product& product) {
    constexpr int64_t kPixels = 24;
    Ints sums[kPixels][kVectors];
    Product part = product;
    part.output = sums;
    part.output_stride = kVectors * V::kLanes;
    const RowWriter<V, kVectors> writer(product.finish, product.columns);
    auto* output = static_cast<uint8_t*>(product.output);
    for (int64_t first = 0; first < product.pixel_count; first += kPixels) {
      part.pixels = product.pixels + first;
      part.pixel_count = V::least(kPixels, product.pixel_count - first);
      all_tiles<kVectors, false>(part);
      for (int64_t pixel = 0; pixel < part.pixel_count; ++pixel) {
        writer.write_wide(sums[pixel], output + 4 * (first + pixel) * product.output_stride);
      }
    }
  }
};

}  // namespace linnet::kernels::integer
