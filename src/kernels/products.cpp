// The inner loops of every matrix product and convolution.
#include <utility>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/products.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

constexpr int64_t kLineFloats = 16;

// What is left to prefetch, and how much of it each block of depth takes on.
struct Prefetcher {
  const float* next = nullptr;
  int64_t lines = 0;
  int64_t lines_per_block = 0;

  HWY_INLINE void advance() {
    const int64_t count = std::min(lines, lines_per_block);
    lines -= count;
    for (int64_t line = 0; line < count; ++line, next += kLineFloats)
      __builtin_prefetch(next, 0, 2);
  }
};

template <int kRows, int kVectors>
HWY_NOINLINE void multiply_tile(const Product& product, const float* first_left,
                                const float* first_right, float* out, Prefetcher& shared) {
  Vec sums[kRows][kVectors];
  LINNET_UNROLL
  for (auto& row : sums) {
    LINNET_UNROLL
    for (Vec& sum : row) sum = zero();
  }
  Prefetcher prefetcher = shared;
  for (int64_t tap = 0; tap < product.taps; ++tap) {
    const float* left = first_left + tap * product.left_tap_stride;
    const float* right = first_right + tap * product.right_tap_stride;
    for (int64_t block = 0; block < product.blocks; ++block, left += product.left_block_stride) {
      prefetcher.advance();

      if constexpr (kMultipliesByLane) {
        for (int depth = 0; depth < kBlock; depth += 4, right += 4 * kPanelWidth) {
          accumulate_by_lane<kRows, kVectors>([&](int row) { return left + row * kBlock + depth; },
                                              right,
                                              [&](int row, int i) -> Vec& { return sums[row][i]; });
        }
        continue;
      }
      LINNET_STEPS_OF_DEPTH
      for (int64_t depth = 0; depth < kBlock; ++depth, right += kPanelWidth) {
        Vec weights[kVectors];
        LINNET_UNROLL
        for (int i = 0; i < kVectors; ++i) weights[i] = load(right + i * kLanes);
        LINNET_UNROLL
        for (int row = 0; row < kRows; ++row) {
          const Vec factor = splat(left[row * kBlock + depth]);
          LINNET_UNROLL
          for (int i = 0; i < kVectors; ++i)
            sums[row][i] = hn::MulAdd(factor, weights[i], sums[row][i]);
        }
      }
    }
  }
  shared = prefetcher;

  LINNET_UNROLL
  for (int row = 0; row < kRows; ++row) {
    LINNET_UNROLL
    for (int i = 0; i < kVectors; ++i) store(sums[row][i], out + row * kPanelWidth + i * kLanes);
  }
}

template <int kVectors, int... kIndex>
constexpr auto tile_functions(std::integer_sequence<int, kIndex...> /*rows*/) {
  return std::array{&multiply_tile<kIndex + 1, kVectors>...};
}

void multiply(const Product& product) {
  constexpr auto kHeights = std::make_integer_sequence<int, kTileRows>();
  static constexpr std::array kFunctions = {tile_functions<1>(kHeights),
                                            tile_functions<kPanelVectors>(kHeights)};
  const auto& functions = kFunctions[product.columns > kLanes ? 1 : 0];
  // Tiles of nearly equal height: a last one of a row or two would wait on its own results.
  const int64_t tiles = (product.rows + kTileRows - 1) / kTileRows;
  const int64_t height = product.rows / tiles;
  const int64_t taller = product.rows % tiles;
  Prefetcher prefetcher = {product.upcoming, product.upcoming_size / kLineFloats};
  if (prefetcher.lines > 0) {
    prefetcher.lines_per_block =
        ceil_div(prefetcher.lines, product.repeats * tiles * product.taps * product.blocks);
  }
  for (int64_t repeat = 0; repeat < product.repeats; ++repeat) {
    const float* left = product.left + repeat * product.left_step;
    const float* right = product.right + repeat * product.right_step;
    float* sums = product.sums + repeat * product.sums_step;
    for (int64_t tile = 0; tile < tiles; ++tile) {
      const int64_t rows = height + (tile < taller ? 1 : 0);
      functions[rows - 1](product, left, right, sums, prefetcher);
      left += rows * kBlock;
      sums += rows * kPanelWidth;
    }
  }
}

template <int kRows>
HWY_INLINE void dot_rows(const Product& product, int64_t first_row, int64_t column) {
  Vec sums[kRows];
  LINNET_UNROLL
  for (Vec& sum : sums) sum = zero();
  const float* right = product.right + column * product.taps * product.blocks * kBlock;
  for (int64_t tap = 0; tap < product.taps; ++tap) {
    const float* left = product.left + tap * product.left_tap_stride + first_row * kBlock;
    for (int64_t block = 0; block < product.blocks; ++block, left += product.left_block_stride) {
      for (int64_t depth = 0; depth < kBlock; depth += kLanes, right += kLanes) {
        const Vec weights = load(right);
        LINNET_UNROLL
        for (int row = 0; row < kRows; ++row) {
          sums[row] = hn::MulAdd(load(left + row * kBlock + depth), weights, sums[row]);
        }
      }
    }
  }
  LINNET_UNROLL
  for (int row = 0; row < kRows; ++row) {
    product.sums[(first_row + row) * kPanelWidth + column] = sum_of_lanes(sums[row]);
  }
}

void multiply_narrow(const Product& product) {
  constexpr int kRows = 8;
  for (int64_t column = 0; column < product.columns; ++column) {
    int64_t row = 0;
    for (; row + kRows <= product.rows; row += kRows) dot_rows<kRows>(product, row, column);
    for (; row < product.rows; ++row) dot_rows<1>(product, row, column);
  }
}

double spin_multiply_adds(int64_t rounds) {
  constexpr int kChains = kTileRows * kPanelVectors;
  volatile float unknown = 0.5F;  // so that the compiler can neither skip nor merge the chains
  const Vec factor = splat(unknown);
  Vec sums[kChains];
  LINNET_UNROLL
  for (Vec& sum : sums) sum = splat(unknown);
  for (int64_t round = 0; round < rounds; ++round) {
    LINNET_UNROLL
    for (Vec& sum : sums) sum = hn::MulAdd(sum, factor, factor);
  }
  Vec total = zero();
  LINNET_UNROLL
  for (const Vec& sum : sums) total = hn::Add(total, sum);
  unknown = sum_of_lanes(total);
  return 2.0 * kChains * kLanes * static_cast<double>(rounds);
}

}  // namespace

void add_products(KernelTable& table) {
  table.panel_width = kPanelWidth;
  table.tile_rows = kTileRows;
  table.multiply = multiply;
  table.multiply_narrow = multiply_narrow;
  table.spin_multiply_adds = spin_multiply_adds;
}

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
