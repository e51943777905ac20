// Rounds weights and inputs to their codes, in plain loops that the compiler vectorises for the
// file that includes this. They are templates on that file's Target so that each keeps its own
// copy, and for the same reason call nothing that is not inlined.
#pragma once

#include <cstring>

#include "base/small_floats.h"
#include "kernels/compact/compact.h"

namespace linnet::kernels::compact {

template <typename Target>
class Coding {
 public:
  [[gnu::flatten]] static bool encode(Format format, const float* weights, int64_t groups,
                                      uint8_t* panel) {
    if (!fits(format, weights, groups * kGroupSize)) return false;
    for (int64_t group = 0; group < groups; ++group) {
      const float* source = weights + group * kGroupSize;
      uint8_t* target = panel + group * group_bytes(format);
      if (format == Format::kInt8) encode_bytes(source, target);
      if (format == Format::kInt4) encode_nibbles(source, target);
      if (!is_integer(format)) encode_halves(format, source, kGroupSize, target);
    }
    return true;
  }

  [[gnu::flatten]] static void stage(Format format, const Staging& staging) {
    auto* target = static_cast<uint8_t*>(staging.staged);
    for (int64_t first = 0; first < staging.depth; first += kGroup) {
      alignas(64) float room[kGroup];
      const float* values = read_group(staging, first, room);
      if (!is_integer(format)) {
        std::memcpy(target, values, sizeof room);
      } else if constexpr (requires { &Target::encode_input; }) {
        Target::encode_input(values, zero_code(format), *reinterpret_cast<InputGroup*>(target));
      } else {
        encode_input(values, zero_code(format), *reinterpret_cast<InputGroup*>(target));
      }
      target += staging.block_rows * input_group_bytes(format);
    }
  }

 private:
  static constexpr int64_t kGroupSize = kGroup * kPanel;

  // The group itself if it needs no padding and no factors, and otherwise `room`.
  static const float* read_group(const Staging& staging, int64_t first, float* __restrict room) {
    const float* row = staging.row + first;
    const float* factors = staging.factors;
    const int64_t left = staging.depth - first;
    if (left >= kGroup && factors == nullptr) return row;
    if (left >= kGroup) {
      for (int64_t i = 0; i < kGroup; ++i) room[i] = row[i] * factors[first + i];
    } else {
      for (int64_t i = 0; i < kGroup; ++i)
        room[i] = i < left ? row[i] * (factors != nullptr ? factors[first + i] : 1) : 0;
    }
    return room;
  }

  // To the nearest whole number, for magnitudes below 2^22.
  static float rounded(float value) { return value + 0x1.8p23F - 0x1.8p23F; }

  static float code_of(float value, float low, float high) {
    value = value > low ? value : low;
    return rounded(value < high ? value : high);
  }

  static float inverse_of(float scale) { return scale != 0 ? 1 / scale : 0; }
  static float as_half(float value) { return from_float16(to_float16(value)); }

  // Compared as integers, which vectorises, and puts NaN above all else.
  static float largest_magnitude(const float* values, int64_t count) {
    int32_t largest = 0;
    for (int64_t i = 0; i < count; ++i) {
      const int32_t magnitude = std::bit_cast<int32_t>(values[i]) & 0x7fffffff;
      largest = magnitude > largest ? magnitude : largest;
    }
    return std::bit_cast<float>(largest);
  }

  static bool fits(Format format, const float* weights, int64_t count) {
    constexpr float kLargestHalf = 65504;
    return format == Format::kBF16 || largest_magnitude(weights, count) <= kLargestHalf;
  }

  static void encode_halves(Format format, const float* values, int64_t count, uint8_t* target) {
    auto* halves = reinterpret_cast<uint16_t*>(target);
    if (format == Format::kF16) {
      for (int64_t i = 0; i < count; ++i) halves[i] = to_float16(values[i]);
    } else {
      for (int64_t i = 0; i < count; ++i) halves[i] = to_bfloat16(values[i]);
    }
  }

  // Each column's weight of the largest magnitude, with its sign.
  static void find_extremes(const float* weights, float* __restrict extremes) {
    for (int64_t column = 0; column < kPanel; ++column) extremes[column] = 0;
    for (int64_t step = 0; step < kGroup; ++step) {
      for (int64_t column = 0; column < kPanel; ++column) {
        const float weight = weights[step * kPanel + column];
        const float best = extremes[column];
        extremes[column] = __builtin_fabsf(weight) > __builtin_fabsf(best) ? weight : best;
      }
    }
  }

  // Adds four steps' codes, plus `zero`, to the bytes of each column's word.
  static void add_codes(const float* weights, const float* inverses, float low, float zero,
                        int shift, uint32_t* __restrict words) {
    for (int step = 0; step < 4; ++step) {
      for (int64_t column = 0; column < kPanel; ++column) {
        const float code =
            code_of(weights[step * kPanel + column] * inverses[column], low, zero - 1);
        words[column] |= static_cast<uint32_t>(static_cast<int32_t>(code + zero))
                         << (8 * step + shift);
      }
    }
  }

  // The code -128 is not used, since AVX2 multiplies magnitudes.
  static void encode_bytes(const float* weights, uint8_t* target) {
    float scales[kPanel];
    float inverses[kPanel];
    find_extremes(weights, scales);
    for (int64_t column = 0; column < kPanel; ++column) {
      scales[column] = as_half(scales[column] / 127);
      inverses[column] = inverse_of(scales[column]);
    }
    encode_halves(Format::kF16, scales, kPanel, target);
    uint32_t words[kGroup / 4][kPanel] = {};
    for (int64_t quad = 0; quad < kGroup / 4; ++quad) {
      add_codes(weights + 4 * quad * kPanel, inverses, -127, 128, 0, words[quad]);
    }
    std::memcpy(target + kScaleBytes, words, sizeof words);
  }

  // The extreme weight is tried at several places near the code -8. Each set of codes gets its
  // least-squares scale, and the one that leaves the least error wins.
  static void choose_nibble_scales(const float* weights, float* __restrict scales) {
    float extremes[kPanel];
    float best_fits[kPanel] = {};
    find_extremes(weights, extremes);
    for (int64_t column = 0; column < kPanel; ++column) scales[column] = 0;
    for (const float place : {-7.2F, -7.6F, -8.0F, -8.4F, -8.8F}) {
      float inverses[kPanel];
      float products[kPanel] = {};
      float squares[kPanel] = {};
      for (int64_t column = 0; column < kPanel; ++column) {
        inverses[column] = place * inverse_of(extremes[column]);
      }
      for (int64_t step = 0; step < kGroup; ++step) {
        for (int64_t column = 0; column < kPanel; ++column) {
          const float weight = weights[step * kPanel + column];
          const float code = code_of(weight * inverses[column], -8, 7);
          products[column] += weight * code;
          squares[column] += code * code;
        }
      }
      for (int64_t column = 0; column < kPanel; ++column) {
        const float scale = products[column] * inverse_of(squares[column]);
        const float fit = scale * products[column];
        scales[column] = fit > best_fits[column] ? scale : scales[column];
        best_fits[column] = fit > best_fits[column] ? fit : best_fits[column];
      }
    }
  }

  static void encode_nibbles(const float* weights, uint8_t* target) {
    float scales[kPanel];
    float inverses[kPanel];
    choose_nibble_scales(weights, scales);
    for (int64_t column = 0; column < kPanel; ++column) {
      inverses[column] = inverse_of(as_half(scales[column]));
    }
    encode_halves(Format::kF16, scales, kPanel, target);
    uint32_t words[kGroup / 8][kPanel] = {};
    for (int quad = 0; quad < kGroup / 4; ++quad) {
      add_codes(weights + 4 * quad * kPanel, inverses, -8, 8, quad / 4 * 4, words[quad % 4]);
    }
    std::memcpy(target + kScaleBytes, words, sizeof words);
  }

  // A NaN or an infinity reaches the sums through the scale.
  static void encode_input(const float* __restrict values, int32_t zero, InputGroup& group) {
    const float scale = largest_magnitude(values, kGroup) / 127;
    const float inverse = scale >= 0x1p-126F ? 1 / scale : 0;
    int32_t sum = 0;
    for (int64_t i = 0; i < kGroup; ++i) {
      const auto code = static_cast<int32_t>(code_of(values[i] * inverse, -127, 127));
      group.codes[i] = static_cast<int8_t>(code);
      sum += code;
    }
    group.scale = scale;
    group.offset = -zero * sum;
  }
};

}  // namespace linnet::kernels::compact
