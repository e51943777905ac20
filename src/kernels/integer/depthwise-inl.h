// Depthwise filters. Interleaving the taps' bytes puts each channel's taps into one lane. That
// shuffles the channels just as narrowing the sums shuffles them back.
#pragma once

#include "kernels/integer/products-inl.h"

namespace linnet::kernels::integer {

template <typename V, typename Dot>
class DepthwiseFilter {
 public:
  static constexpr int kShift = Dot::kOperands == Operands::kBytes ? Dot::kShift : 0;

  static void run(const Product& product) {
    if (product.finish.result != Result::kCodes) return write_wide(product);
    if (product.run_count == 9) return write_nine_taps(product);
    write_codes(product);
  }

 private:
  using Bytes = typename V::Bytes;
  using Ints = typename V::Ints;
  using Operand = typename Dot::Operand;
  using Writer = RowWriter<V, 4>;

  static constexpr int kTapsInStep = Dot::kOperands == Operands::kBytes ? 4 : 2;

  // Only the first `count` taps have weights.
  LINNET_INLINE static void add_step(Ints (&sums)[4], const uint8_t* pixel, const int64_t* taps,
                                     int count, const Operand (&weights)[4]) {
    Bytes in[kTapsInStep];
    LINNET_UNROLL
    for (int tap = 0; tap < kTapsInStep; ++tap) {
      in[tap] = V::template load<Bytes>(pixel + taps[tap < count ? tap : 0]);
    }
    LINNET_UNROLL
    for (int v = 0; v < 4; ++v) {
      const Bytes pairs = V::zip8(in[0], in[1], v >= 2);
      Bytes lanes;
      if constexpr (kTapsInStep == 4) {
        lanes = V::zip16(pairs, V::zip8(in[2], in[3], v >= 2), v % 2 == 1);
      } else {
        lanes = V::zip8(pairs, Bytes{}, v % 2 == 1);
      }
      sums[v] = Dot::add(sums[v], Dot::operand(lanes), weights[v]);
    }
  }

  LINNET_INLINE static void load_step(const Product& product, int64_t step, Operand (&weights)[4]) {
    LINNET_UNROLL
    for (int v = 0; v < 4; ++v)
      weights[v] = Dot::load(product.weights + (4 * step + v) * V::kBytes);
  }

  LINNET_INLINE static void sum_pixel(const Product& product, const Writer& writer, int64_t pixel,
                                      Ints (&sums)[4]) {
    const uint8_t* corner = product.input + product.pixels[pixel];
    LINNET_UNROLL
    for (int v = 0; v < 4; ++v) sums[v] = writer.start(v);
    for (int64_t step = 0; step < product.steps; ++step) {
      Operand weights[4];
      load_step(product, step, weights);
      add_step(sums, corner, product.runs + step * kTapsInStep, kTapsInStep, weights);
    }
  }

  // The product is copied here and below, so that no store can change it.
  LINNET_REGISTER_TILE static void write_codes(const Product product) {
    const Writer writer(product.finish, product.columns);
    auto* output = static_cast<uint8_t*>(product.output);
    for (int64_t pixel = 0; pixel < product.pixel_count; ++pixel) {
      Ints sums[4];
      sum_pixel(product, writer, pixel, sums);
      V::store_part(output + pixel * product.output_stride, writer.codes(sums), product.columns);
    }
  }

  // So few weights can stay in registers.
  LINNET_REGISTER_TILE static void write_nine_taps(const Product product) {
    constexpr int kTaps = 9;
    constexpr int kSteps = (kTaps + kTapsInStep - 1) / kTapsInStep;
    const Writer writer(product.finish, product.columns);
    Operand weights[kSteps][4];
    int64_t taps[kTaps];
    LINNET_UNROLL
    for (int step = 0; step < kSteps; ++step) load_step(product, step, weights[step]);
    LINNET_UNROLL
    for (int tap = 0; tap < kTaps; ++tap) taps[tap] = product.runs[tap];
    auto* output = static_cast<uint8_t*>(product.output);
    for (int64_t pixel = 0; pixel < product.pixel_count; ++pixel) {
      const uint8_t* corner = product.input + product.pixels[pixel];
      V::hide(corner);
      Ints sums[4];
      LINNET_UNROLL
      for (int v = 0; v < 4; ++v) sums[v] = writer.start(v);
      LINNET_UNROLL
      for (int tap = 0; tap < kTaps; tap += kTapsInStep) {
        add_step(sums, corner, taps + tap, kTaps - tap, weights[tap / kTapsInStep]);
      }
      V::store_part(output, writer.codes(sums), product.columns);
      output += product.output_stride;
    }
  }

  static void write_wide(const Product& product) {
    const Writer writer(product.finish, product.columns);
    for (int64_t pixel = 0; pixel < product.pixel_count; ++pixel) {
      Ints sums[4];
      sum_pixel(product, writer, pixel, sums);
      uint32_t shuffled[V::kBytes];
      uint32_t ordered[V::kBytes];
      for (int v = 0; v < 4; ++v) V::store(shuffled + v * V::kLanes, writer.wide(sums[v], v));
      LINNET_UNROLL
      for (int64_t column = 0; column < V::kBytes; column += 4) {
        std::memcpy(ordered + column, shuffled + depthwise_place(column, V::kLanes), 16);
      }
      std::memcpy(static_cast<uint32_t*>(product.output) + pixel * product.output_stride, ordered,
                  4 * product.columns);
    }
  }
};

}  // namespace linnet::kernels::integer
