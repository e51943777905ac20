// The register tiles of compact products, for a Target that gives:
//
//   Floats, kLanes        a vector, with a column in each lane; + and * work on it
//   kHalfRows, kCodeRows  the rows of a tile, for floats and for integers
//   splat, fma, from_f16, from_bf16
//   Codes                 four steps of depth for each lane, from bytes() or nibbles()
//   Sums                  zero if value-initialised; add<format> adds the products of some Codes
//   and
//                         four input codes, and total<format> ends a group
#pragma once

#include <cstring>

#include "kernels/compact/coding-inl.h"

namespace linnet::kernels::compact {

template <typename Target>
class Products {
 public:
  static void multiply(Format format, const Product& product) {
    switch (format) {
      case Format::kF16:
        return run_rows<Format::kF16, Target::kHalfRows>(product, 0);
      case Format::kBF16:
        return run_rows<Format::kBF16, Target::kHalfRows>(product, 0);
      case Format::kInt8:
        return run_rows<Format::kInt8, Target::kCodeRows>(product, 0);
      case Format::kInt4:
        return run_rows<Format::kInt4, Target::kCodeRows>(product, 0);
    }
  }

 private:
  using Floats = typename Target::Floats;
  static constexpr int kLanes = Target::kLanes;
  static constexpr int kVectors = kPanel / kLanes;

  // Rows that are left over go to ever smaller tiles.
  template <Format kFormat, int kRows>
  static void run_rows(const Product& product, int64_t row) {
    for (; row + kRows <= product.rows; row += kRows) {
      if constexpr (is_integer(kFormat)) {
        run_codes<kFormat, kRows>(product, row);
      } else {
        run_halves<kFormat, kRows>(product, row);
      }
    }
    if constexpr (kRows > 1) run_rows<kFormat, kRows / 2>(product, row);
  }

  // One row reads weights as fast as memory gives them. Hardware prefetchers stop at each page.
  template <Format kFormat>
  [[gnu::always_inline]] static void fetch_ahead(const uint8_t* group) {
    constexpr uintptr_t kDistance = 2048;
    constexpr int64_t kBytes = group_bytes(kFormat);
#pragma GCC unroll 16
    for (int64_t line = 0; line < kBytes; line += 64) {
      const uintptr_t address = reinterpret_cast<uintptr_t>(group) + kDistance + line;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie past the weights
      __builtin_prefetch(reinterpret_cast<const void*>(address));
    }
  }

  template <int kRows>
  [[gnu::always_inline]] static void store(const Floats (*sums)[kVectors], const Product& product,
                                           int64_t first) {
#pragma GCC unroll 16
    for (int row = 0; row < kRows; ++row) {
#pragma GCC unroll 16
      for (int vector = 0; vector < kVectors; ++vector) {
        const Floats sum = sums[row][vector];
        std::memcpy(product.output + (first + row) * product.output_stride + vector * kLanes, &sum,
                    sizeof sum);
      }
    }
  }

  template <Format kFormat, int kRows>
  static void run_halves(const Product& product, int64_t first) {
    // A lone row takes several steps at once, so that its additions need not wait for each other.
    constexpr int kSteps = kRows == 1 ? 4 : 1;
    const int64_t depth = product.groups * kGroup;
    const float* input = static_cast<const float*>(product.input) + first * depth;
    Floats sums[kSteps * kRows][kVectors] = {};
    for (int64_t step = 0; step < depth; step += kSteps) {
      const uint8_t* weights = product.panel + 2 * step * kPanel;
      if (kRows == 1 && step % kGroup == 0) fetch_ahead<kFormat>(weights);
#pragma GCC unroll 16
      for (int ahead = 0; ahead < kSteps; ++ahead) {
#pragma GCC unroll 16
        for (int vector = 0; vector < kVectors; ++vector) {
          const uint8_t* halves = weights + 2 * (ahead * kPanel + vector * kLanes);
          const Floats weight =
              kFormat == Format::kF16 ? Target::from_f16(halves) : Target::from_bf16(halves);
#pragma GCC unroll 16
          for (int row = 0; row < kRows; ++row) {
            Floats& sum = sums[ahead + row][vector];
            sum = Target::fma(weight, Target::splat(input[row * depth + step + ahead]), sum);
          }
        }
      }
    }
#pragma GCC unroll 16
    for (int index = kVectors; index < kSteps * kVectors; ++index) {
      sums[0][index % kVectors] += sums[index / kVectors][index % kVectors];
    }
    store<kRows>(sums, product, first);
  }

  template <Format kFormat, int kRows>
  static void run_codes(const Product& product, int64_t first) {
    const InputGroup* input =
        static_cast<const InputGroup*>(product.input) + first * product.groups;
    Floats sums[kRows][kVectors] = {};
    for (int64_t group = 0; group < product.groups; ++group) {
      const uint8_t* weights = product.panel + group * group_bytes(kFormat);
      if (kRows == 1) fetch_ahead<kFormat>(weights);
#pragma GCC unroll 16
      for (int vector = 0; vector < kVectors; ++vector) {
        typename Target::Sums whole[kRows] = {};
        add_group<kFormat, kRows>(weights + kScaleBytes + 4 * vector * kLanes, input + group,
                                  product.groups, whole);
        const Floats scales = Target::from_f16(weights + 2 * vector * kLanes);
#pragma GCC unroll 16
        for (int row = 0; row < kRows; ++row) {
          const InputGroup& own = input[row * product.groups + group];
          sums[row][vector] = Target::fma(Target::template total<kFormat>(whole[row], own.sum),
                                          scales * Target::splat(own.scale), sums[row][vector]);
        }
      }
    }
    store<kRows>(sums, product, first);
  }

  template <Format kFormat, int kRows>
  [[gnu::always_inline]] static void add_group(const uint8_t* weights, const InputGroup* input,
                                               int64_t row_stride, typename Target::Sums* sums) {
#pragma GCC unroll 16
    for (int quad = 0; quad < kGroup / 4; ++quad) {
      const typename Target::Codes codes =
          kFormat == Format::kInt8 ? Target::bytes(weights + 4 * kPanel * quad)
                                   : Target::nibbles(weights + 4 * kPanel * (quad % 4), quad >= 4);
#pragma GCC unroll 16
      for (int row = 0; row < kRows; ++row) {
        int32_t four = 0;
        std::memcpy(&four, input[row * row_stride].codes + 4 * quad, sizeof four);
        sums[row] = Target::template add<kFormat>(sums[row], codes, four);
      }
    }
  }
};

template <typename Target>
Routines routines_of(std::string_view name) {
  return {name, Coding<Target>::encode, Coding<Target>::stage, Products<Target>::multiply};
}

}  // namespace linnet::kernels::compact
