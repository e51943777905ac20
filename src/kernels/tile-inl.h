// The register tile of a product whose left operand is read where it lies.
#if defined(LINNET_KERNELS_TILE_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef LINNET_KERNELS_TILE_INL_H
#undef LINNET_KERNELS_TILE_INL_H
#else
#define LINNET_KERNELS_TILE_INL_H
#endif

#include <utility>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {

// Each row takes a general register too.
constexpr int kPointerRows = std::min(kTileRows, 8);

template <int kRows, int kVectors>
struct Tile {
  Vec sums[kVectors][kRows];

  // An implicit one would not be compiled for the instruction set, as NEON's vectors need.
  HWY_INLINE Tile() {}

  HWY_INLINE void clear() {
    each([](Vec& sum, int, int) HWY_ATTR { sum = zero(); });
  }

  // These two take rows of a panel's width.
  HWY_INLINE void load_from(const float* in) {
    each([&](Vec& sum, int row, int column)
             HWY_ATTR { sum = load(in + row * kPanelWidth + column); });
  }

  HWY_INLINE void store_to(float* out) {
    each([&](Vec& sum, int row, int column)
             HWY_ATTR { store(sum, out + row * kPanelWidth + column); });
  }

  // One step of depth: `left(row)` is that row's factor.
  template <typename Left>
  HWY_INLINE void add_products(const Left& left, const float* right) {
    Vec weights[kVectors];
    LINNET_UNROLL
    for (int i = 0; i < kVectors; ++i) weights[i] = load(right + i * kLanes);
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      const Vec factor = splat(left(row));
      LINNET_UNROLL
      for (int i = 0; i < kVectors; ++i)
        sums[i][row] = accumulate(sums[i][row], factor, weights[i]);
    }
  }

  // Four steps: `left(row)` points to that row's factors.
  template <typename Left>
  HWY_INLINE void add_four_products(const Left& left, const float* right) {
    if constexpr (kMultipliesByLane) {
      accumulate_by_lane<kRows, kVectors>(left, right,
                                          [this](int row, int i) -> Vec& { return sums[i][row]; });
    } else {
      LINNET_UNROLL
      for (int step = 0; step < 4; ++step) {
        add_products([&](int row) { return left(row)[step]; }, right + step * kPanelWidth);
      }
    }
  }

  // Calls visit(sum, row, first column).
  template <typename Visitor>
  HWY_INLINE void each(const Visitor& visit) {
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row) {
      LINNET_UNROLL
      for (int i = 0; i < kVectors; ++i) visit(sums[i][row], row, i * kLanes);
    }
  }
};

// Cuts rows into tiles of nearly equal height: a last one of a row or two would wait on its own
// results.
struct Heights {
  Heights(int64_t rows, int64_t most)
      : count((rows + most - 1) / most), shorter(rows / count), taller(rows % count) {}

  int64_t of(int64_t tile) const { return shorter + (tile < taller ? 1 : 0); }

  int64_t before(int64_t tile) const { return tile * shorter + std::min(tile, taller); }

  int64_t count;
  int64_t shorter;
  int64_t taller;
};

// `Routine<rows, vectors>::run` for every size of tile.
template <template <int, int> typename Routine, int kMaxRows>
class TileRoutines {
 public:
  static auto get(int64_t rows, int64_t columns) {
    constexpr auto kHeights = std::make_integer_sequence<int, kMaxRows>();
    static constexpr std::array kAll = {list<1>(kHeights), list<kPanelVectors>(kHeights)};
    return kAll[columns > kLanes ? 1 : 0][rows - 1];
  }

 private:
  template <int kVectors, int... kIndex>
  static constexpr auto list(std::integer_sequence<int, kIndex...> /*rows*/) {
    return std::array{&Routine<kIndex + 1, kVectors>::run...};
  }
};

// Brings memory into the L2 cache at an even pace, without a branch. The step may be less than a
// line, or nothing.
struct Lookahead {
  uintptr_t address = 0;
  uintptr_t step = 0;

  static Lookahead over(const float* data, int64_t floats, int64_t steps) {
    const int64_t bytes = ceil_div(floats * int64_t{sizeof(float)}, std::max(steps, int64_t{1}));
    return {reinterpret_cast<uintptr_t>(data),
            static_cast<uintptr_t>(std::min<int64_t>(bytes, 64))};
  }

  HWY_INLINE void advance() {
    // NOLINTNEXTLINE(performance-no-int-to-ptr): it may run past the end of the weights
    __builtin_prefetch(reinterpret_cast<const void*>(address), 0, 2);
    address += step;
  }
};

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
