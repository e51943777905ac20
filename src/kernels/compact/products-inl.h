// The register tiles of compact products, for a Target that gives:
//
//   Floats, kLanes                     a vector, with a column in each lane; + and * work on it
//   kHalfTile, kByteTile, kNibbleTile  the largest tile of each format
//   splat, fma, from_f16, from_bf16
//   Codes                              four steps of depth for each lane, from bytes() or nibbles()
//   Four                               four input codes in every lane, from splat_codes()
//   Sums                               of a group: start(), add() for each Codes, then total(). If
//                                      the codes are unsigned, one of those adds the input's offset
#pragma once

#include <cstring>

#include "kernels/compact/coding-inl.h"

#define LINNET_UNROLL_TILE _Pragma("GCC unroll 16")

namespace linnet::kernels::compact {

struct TileSize {
  int rows = 0;
  int vectors = 0;  // whole panels
};

// kRows rows by kVectors vectors, over the whole depth.
template <typename Target, Format kFormat, int kRows, int kVectors>
class Tile {
 public:
  // `ahead` is how far beyond the weights it fetches others.
  [[gnu::noinline]] static void run(const Product& product, int64_t panel, int64_t first_row,
                                    uintptr_t ahead) {
    const int64_t panel_bytes = product.groups * kGroupBytes;
    const uint8_t* weights = product.weights + panel * panel_bytes;
    const auto* input = static_cast<const uint8_t*>(product.input) + first_row * kInputBytes;
    Floats sums[kChains][kRows][kVectors] = {};
    for (int64_t group = 0; group < product.groups; ++group) {
      fetch(weights, ahead + (kRows == 1 ? 0 : group * (kFetchBytes - kGroupBytes)));
      if constexpr (is_integer(kFormat)) {
        add_codes({weights, panel_bytes}, reinterpret_cast<const InputGroup*>(input), sums[0]);
      } else {
        add_halves({weights, panel_bytes}, reinterpret_cast<const float*>(input), sums);
      }
      weights += kGroupBytes;
      input += product.rows * kInputBytes;
    }
    float* output = product.output + first_row * product.output_stride + panel * kPanel;
    each([&](int row, int vector) {
      Floats sum = sums[0][row][vector];
      LINNET_UNROLL_TILE
      for (int chain = 1; chain < kChains; ++chain) sum += sums[chain][row][vector];
      std::memcpy(output + row * product.output_stride + vector * kLanes, &sum, sizeof sum);
    });
  }

  // One row reads weights as fast as memory gives them. The taller tiles of a whole block share the
  // fetching of the next panels.
  static constexpr int64_t kGroupBytes = group_bytes(kFormat);
  static constexpr int64_t kFetchBytes =
      kRows == 1
          ? kGroupBytes
          : (kGroupBytes * kVectors * Target::kLanes / kPanel * kRows / kBlockRows + 63) / 64 * 64;

 private:
  using Floats = typename Target::Floats;
  static constexpr int kLanes = Target::kLanes;
  static constexpr int64_t kInputBytes = input_group_bytes(kFormat);
  // A lone row takes several steps at once, so that its additions need not wait for each other.
  static constexpr int kChains = kRows > 1 || is_integer(kFormat) ? 1 : (kVectors < 4 ? 4 : 2);

  // The same group of neighbouring panels.
  struct Groups {
    const uint8_t* first;
    int64_t panel_bytes;

    // `offset` is into a group, to a run with `size` bytes for each column.
    [[gnu::always_inline]] const uint8_t* at(int vector, int64_t offset, int64_t size) const {
      const int64_t column = int64_t{vector} * kLanes;
      return first + column / kPanel * panel_bytes + offset + column % kPanel * size;
    }
  };

  template <typename Visitor>
  [[gnu::always_inline]] static void each(const Visitor& visit) {
    LINNET_UNROLL_TILE
    for (int row = 0; row < kRows; ++row) {
      LINNET_UNROLL_TILE
      for (int vector = 0; vector < kVectors; ++vector) visit(row, vector);
    }
  }

  // Hardware prefetchers stop at each page.
  [[gnu::always_inline]] static void fetch(const uint8_t* weights, uintptr_t ahead) {
    LINNET_UNROLL_TILE
    for (int64_t line = 0; line < kFetchBytes; line += 64) {
      const uintptr_t address = reinterpret_cast<uintptr_t>(weights) + ahead + line;
      // NOLINTNEXTLINE(performance-no-int-to-ptr): the address may lie past the weights
      __builtin_prefetch(reinterpret_cast<const void*>(address), 0, kRows == 1 ? 3 : 2);
    }
  }

  [[gnu::always_inline]] static void add_halves(Groups groups, const float* input,
                                                Floats (*sums)[kRows][kVectors]) {
#ifdef __wasm__
#pragma nounroll  // V8 would load all of the steps first, and spill the tile
#else
#pragma GCC unroll 2
#endif
    for (int64_t first = 0; first < kGroup; first += kChains) {
      LINNET_UNROLL_TILE
      for (int chain = 0; chain < kChains; ++chain) {
        const int64_t step = first + chain;
        Floats weights[kVectors];
        LINNET_UNROLL_TILE
        for (int vector = 0; vector < kVectors; ++vector) {
          const uint8_t* halves = groups.at(vector, 2 * kPanel * step, 2);
          weights[vector] =
              kFormat == Format::kF16 ? Target::from_f16(halves) : Target::from_bf16(halves);
        }
        each([&](int row, int vector) {
          Floats& sum = sums[chain][row][vector];
          sum = Target::fma(weights[vector], Target::splat(input[row * kGroup + step]), sum);
        });
      }
    }
  }

  [[gnu::always_inline]] static void add_codes(Groups groups, const InputGroup* input,
                                               Floats (*sums)[kVectors]) {
    typename Target::Sums whole[kRows][kVectors];
    each([&](int row, int vector) {
      whole[row][vector] = Target::template start<kFormat>(input[row].offset);
    });
    LINNET_UNROLL_TILE
    for (int64_t quad = 0; quad < kGroup / 4; ++quad) {
      typename Target::Codes codes[kVectors];
      LINNET_UNROLL_TILE
      for (int vector = 0; vector < kVectors; ++vector) {
        const int64_t run = kFormat == Format::kInt8 ? quad : quad % 4;
        const uint8_t* at = groups.at(vector, kScaleBytes + 4 * kPanel * run, 4);
        codes[vector] =
            kFormat == Format::kInt8 ? Target::bytes(at) : Target::nibbles(at, quad >= 4);
      }
      each([&](int row, int vector) {
        int32_t four = 0;
        std::memcpy(&four, input[row].codes + 4 * quad, sizeof four);
        whole[row][vector] = Target::template add<kFormat>(whole[row][vector], codes[vector],
                                                           Target::splat_codes(four));
      });
      // Otherwise g++ keeps what it has loaded for later, and spills the sums instead.
      if (kRows > 1) asm volatile("" : "+r"(groups.first), "+r"(input));
    }
    each([&](int row, int vector) {
      const Floats scale =
          Target::from_f16(groups.at(vector, 0, 2)) * Target::splat(input[row].scale);
      const Floats total = Target::template total<kFormat>(whole[row][vector], input[row].offset);
      sums[row][vector] = Target::fma(total, scale, sums[row][vector]);
    });
  }
};

template <typename Target, Format kFormat>
class Products {
 public:
  static void multiply(const Product& product) {
    constexpr int kPanels = kSize.vectors / kPanelVectors;
    int64_t panel = 0;
    for (; product.rows > 1 && panel + kPanels <= product.panels; panel += kPanels)
      run_rows<kSize.rows, kSize.vectors>(product, panel, 0);
    for (; panel < product.panels; ++panel) run_rows<kSize.rows, kPanelVectors>(product, panel, 0);
  }

 private:
  static constexpr int kPanelVectors = kPanel / Target::kLanes;
  static constexpr TileSize kSize = kFormat == Format::kInt8   ? Target::kByteTile
                                    : kFormat == Format::kInt4 ? Target::kNibbleTile
                                                               : Target::kHalfTile;

  // Rows that are left over go to ever smaller tiles.
  template <int kRows, int kVectors>
  static void run_rows(const Product& product, int64_t panel, int64_t row) {
    using Own = Tile<Target, kFormat, kRows, kVectors>;
    constexpr uintptr_t kStreamAhead = 3072;
    const int64_t next_panels = kVectors / kPanelVectors * product.groups * Own::kGroupBytes;
    for (; row + kRows <= product.rows; row += kRows) {
      const int64_t fetched = row / kRows * product.groups * Own::kFetchBytes;
      Own::run(product, panel, row, kRows == 1 ? kStreamAhead : next_panels + fetched);
    }
    if constexpr (kRows > 1) run_rows<(kRows + 1) / 2, kVectors>(product, panel, row);
  }
};

template <typename Target>
void multiply_with(Format format, const Product& product) {
  switch (format) {
    case Format::kF16:
      return Products<Target, Format::kF16>::multiply(product);
    case Format::kBF16:
      return Products<Target, Format::kBF16>::multiply(product);
    case Format::kInt8:
      return Products<Target, Format::kInt8>::multiply(product);
    case Format::kInt4:
      return Products<Target, Format::kInt4>::multiply(product);
  }
}

template <typename Target>
Routines routines_of(std::string_view name) {
  return {name, Coding<Target>::encode, Coding<Target>::stage, multiply_with<Target>};
}

}  // namespace linnet::kernels::compact
