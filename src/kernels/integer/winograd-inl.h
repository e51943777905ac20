// Winograd's transforms in whole numbers. Transformed inputs and filters fit 16 bits. Sums may wrap
// round on the way, since the result, a small multiple of the true sum, is known to fit 32.
#pragma once

#include "kernels/integer/products-inl.h"

namespace linnet::kernels::integer {

template <typename V>
class Winograd {
 public:
  static void input(const WinogradTiles& tiles, const WinogradImage& staged,
                    const WinogradPoints& points) {
    if (tiles.points == 4) return transform_input<4>(tiles, staged, points);
    transform_input<6>(tiles, staged, points);
  }

  static void output(const WinogradTiles& tiles, const WinogradPoints& sums, const Finish& finish,
                     const WinogradImage& image) {
    with_vectors<V>(image.channels, [&]<int kVectors>() {
      if (tiles.points == 4) return transform_output<4, kVectors>(tiles, sums, finish, image);
      transform_output<6, kVectors>(tiles, sums, finish, image);
    });
  }

 private:
  using Words = typename VectorOf<uint16_t, V::kBytes>::Type;  // spare lanes may hold anything
  using Ints = typename V::Ints;
  using Wrapping = typename V::Wrapping;

  LINNET_INLINE static void spread(const Words (&d)[4], Words (&t)[4]) {
    t[0] = d[0] - d[2];
    t[1] = d[1] + d[2];
    t[2] = d[2] - d[1];
    t[3] = d[1] - d[3];
  }

  // The points are 0, 1, -1, 2, -2 and infinity.
  LINNET_INLINE static void spread(const Words (&d)[6], Words (&t)[6]) {
    const Words even = d[4] - d[2];
    const Words odd = d[3] - d[1];
    const Words even_at_one = d[4] - d[2] * 4;
    const Words odd_at_one = d[3] - d[1] * 4;
    t[0] = (d[0] - d[2]) * 4 + even;
    t[1] = even_at_one + odd_at_one;
    t[2] = even_at_one - odd_at_one;
    t[3] = even + odd * 2;
    t[4] = even - odd * 2;
    t[5] = d[5] - d[3] - odd * 4;
  }

  LINNET_INLINE static void gather(const Wrapping (&m)[4], Wrapping (&y)[2]) {
    y[0] = m[0] + m[1] + m[2];
    y[1] = m[1] - m[2] - m[3];
  }

  // The filter's last point is stored at a quarter of the others' scale.
  LINNET_INLINE static void gather(const Wrapping (&m)[6], Wrapping (&y)[4]) {
    const Wrapping even_ones = m[1] + m[2];
    const Wrapping odd_ones = m[1] - m[2];
    const Wrapping even_twos = m[3] + m[4];
    const Wrapping odd_twos = (m[3] - m[4]) << 1;
    y[0] = m[0] + even_ones + even_twos;
    y[1] = odd_ones + odd_twos;
    y[2] = even_ones + (even_twos << 2);
    y[3] = odd_ones + ((odd_twos + m[5]) << 2);
  }

  // The filter was scaled by 2 or by 24 along each axis, and 24 * 24 is 9 * 64.
  template <int kPoints>
  LINNET_INLINE static Ints unscaled(Wrapping sums) {
    constexpr uint32_t kNinth = 954437177;
    static_assert(kNinth * 9 == 1);
    if (kPoints == 4) return V::template as<Ints>(sums) >> 2;
    return V::template as<Ints>(sums * kNinth) >> 6;
  }

  template <int kPoints>
  static void transform_input(const WinogradTiles tiles, const WinogradImage staged,
                              const WinogradPoints points) {
    constexpr int64_t kSide = kPoints - 2;
    const int64_t row_stride = staged.width * staged.pixel_stride;
    for (int64_t tile = 0; tile < tiles.count; ++tile) {
      const int64_t index = tiles.first + tile;
      const int16_t* corner =
          static_cast<const int16_t*>(staged.data) +
          kSide * (index / tiles.across * row_stride + index % tiles.across * staged.pixel_stride);
      for (int64_t channel = 0; channel < staged.channels; channel += 2 * V::kLanes) {
        Words columns[kPoints][kPoints];
        Words line[kPoints];
        for (int x = 0; x < kPoints; ++x) {
          const int16_t* top = corner + x * staged.pixel_stride + channel;
          LINNET_UNROLL
          for (int y = 0; y < kPoints; ++y) line[y] = V::template load<Words>(top + y * row_stride);
          spread(line, columns[x]);
        }
        uint8_t* target = points.data + tile * points.tile_stride + 2 * channel;
        for (int y = 0; y < kPoints; ++y) {
          Words row[kPoints];
          LINNET_UNROLL
          for (int x = 0; x < kPoints; ++x) line[x] = columns[x][y];
          spread(line, row);
          LINNET_UNROLL
          for (int x = 0; x < kPoints; ++x, target += points.point_stride) V::store(target, row[x]);
        }
      }
    }
  }

  // One vector of the columns of one tile.
  template <int kPoints, int kVectors>
  LINNET_INLINE static void gather_tile(const uint8_t* source, int64_t point_stride, Ints start,
                                        Ints (&pixels)[kPoints - 2][kPoints - 2][kVectors], int v) {
    constexpr int kSide = kPoints - 2;
    Wrapping rows[kPoints][kSide];
    Wrapping line[kPoints];
    LINNET_UNROLL
    for (int y = 0; y < kPoints; ++y) {
      LINNET_UNROLL
      for (int x = 0; x < kPoints; ++x, source += point_stride) {
        line[x] = V::template load<Wrapping>(source);
      }
      gather(line, rows[y]);
    }
    LINNET_UNROLL
    for (int x = 0; x < kSide; ++x) {
      Wrapping column[kSide];
      LINNET_UNROLL
      for (int y = 0; y < kPoints; ++y) line[y] = rows[y][x];
      gather(line, column);
      LINNET_UNROLL
      for (int y = 0; y < kSide; ++y) pixels[y][x][v] = unscaled<kPoints>(column[y]) + start;
    }
  }

  template <int kPoints, int kVectors>
  static void transform_output(const WinogradTiles tiles, const WinogradPoints sums,
                               const Finish& finish, const WinogradImage image) {
    constexpr int64_t kSide = kPoints - 2;
    const RowWriter<V, kVectors> writer(finish, image.channels);
    const bool gives_codes = finish.result == Result::kCodes;
    auto* output = static_cast<uint8_t*>(image.data);
    for (int64_t tile = 0; tile < tiles.count; ++tile) {
      Ints pixels[kSide][kSide][kVectors];
#pragma GCC unroll 1
      for (int v = 0; v < kVectors; ++v) {
        gather_tile<kPoints>(sums.data + tile * sums.tile_stride + v * V::kBytes, sums.point_stride,
                             writer.start(v), pixels, v);
      }
      const int64_t top = (tiles.first + tile) / tiles.across * kSide;
      const int64_t left = (tiles.first + tile) % tiles.across * kSide;
      const int64_t height = V::least(kSide, image.height - top);
      const int64_t width = V::least(kSide, image.width - left);
#pragma GCC unroll 1
      for (int64_t y = 0; y < height; ++y) {
#pragma GCC unroll 1
        for (int64_t x = 0; x < width; ++x) {
          const int64_t at = ((top + y) * image.width + left + x) * image.pixel_stride;
          if (gives_codes) {
            writer.write_codes(pixels[y][x], output + at);
          } else {
            writer.write_wide(pixels[y][x], output + 4 * at);
          }
        }
      }
    }
  }
};

}  // namespace linnet::kernels::integer
