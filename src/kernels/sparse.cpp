#include "kernels/sparse.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "kernels/sparse.cpp"
#include <hwy/foreach_target.h>  // compiles this file again for each instruction set

#include <utility>

#include "kernels/vector-inl.h"

HWY_BEFORE_NAMESPACE();
namespace linnet::kernels::HWY_NAMESPACE {
namespace {

using sparse::kPanel;
using sparse::kRowStride;

constexpr int kBlockVectors = kPanel / kLanes;
constexpr int kSparseRows =
    std::clamp<int>((kHas32Registers ? 24 : 12) / kBlockVectors, 1, sparse::kMaxTileRows);
// So many sums keep the multipliers from waiting on their own results.
constexpr int kBusySums = 8;

void stage_sparse(const float* const* rows, int64_t row_count, int64_t first, int64_t count,
                  Activation activation, float* staged) {
  for (int64_t row = 0; row < row_count; ++row, staged += kRowStride) {
    if (rows[row] == nullptr) {
      std::fill_n(staged, count, 0.0F);
      continue;
    }
    const float* source = rows[row] + first;
    int64_t at = 0;
    for (; at + kLanes <= count; at += kLanes)
      store(activate(load(source + at), activation), staged + at);
    // The rest of the vector lands on what is staged later, or between the rows.
    if (at < count) store(activate(load_some(source + at, count - at), activation), staged + at);
  }
}

template <int kRows>
HWY_INLINE void add_block(const float* left, const float* block,
                          Vec (&sums)[kBlockVectors][kRows]) {
  asm("" : "+r"(left));  // or g++ indexes each load, which takes longer to decode
  Vec weights[kBlockVectors];
  LINNET_UNROLL
  for (int i = 0; i < kBlockVectors; ++i) weights[i] = load(block + i * kLanes);
  LINNET_UNROLL
  for (int row = 0; row < kRows; ++row) {
    const Vec factor = splat(left[row * kRowStride]);
    LINNET_UNROLL
    for (int i = 0; i < kBlockVectors; ++i)
      sums[i][row] = hn::MulAdd(factor, weights[i], sums[i][row]);
  }
}

template <int kRows, int... kChain>
HWY_INLINE void add_blocks(const float* staged, const uint8_t* steps, const float* blocks,
                           Vec (*sums)[kBlockVectors][kRows],
                           std::integer_sequence<int, kChain...> /*chains*/) {
  (add_block(staged + steps[kChain], blocks + kChain * kPanel, sums[kChain]), ...);
}

// The last panel may end inside a vector.
HWY_NOINLINE void finish_ragged_panel(const float* sums, int64_t rows, int64_t first, bool resumes,
                                      const Sink& sink) {
  for (int64_t row = 0; row < rows; ++row, sums += kPanel) {
    for (int64_t column = first; column < sink.columns; column += kLanes) {
      const int64_t count = sink.columns - column;
      const float* start = resumes ? sink.data + row * sink.row_stride : sink.bias;
      Vec sum[1] = {hn::Add(load(sums + column - first), load_some(start + column, count))};
      deliver(sum, sink, row, 1, column, count);
    }
  }
}

template <int kRows>
HWY_INLINE void finish_panel(Vec (&sums)[kBlockVectors][kRows], int64_t column, bool resumes,
                             const Sink& sink) {
  if (HWY_UNLIKELY(column + kPanel > sink.columns)) {
    std::array<float, kRows * kPanel> spilled;
    along_rows<kBlockVectors>(sums, spilled.data(), kPanel, kLanes,
                              [](Vec sum, float* out, int64_t) HWY_ATTR { store(sum, out); });
    return finish_ragged_panel(spilled.data(), kRows, column, resumes, sink);
  }
  const float* start = resumes ? sink.data : sink.bias;
  along_rows<kBlockVectors>(sums, start + column, resumes ? sink.row_stride : 0, kLanes,
                            [](Vec& sum, const float* in, int64_t)
                                HWY_ATTR { sum = hn::Add(sum, load(in)); });
  deliver_vectors<kBlockVectors>(sums, sink, 0, 1, column, kLanes);
}

// Blocks take turns at kChains sets of sums.
template <int kRows, int kChains>
HWY_NOINLINE void multiply_tile(const sparse::Product& product, const Sink& sink) {
  const float* staged = product.staged;
  const int32_t* starts = product.starts;
  for (int64_t column = 0; column < sink.columns; column += kPanel, ++starts) {
    Vec sums[kChains][kBlockVectors][kRows];
    LINNET_UNROLL
    for (int i = 0; i < kChains * kBlockVectors * kRows; ++i)
      sums[i / kRows / kBlockVectors][i / kRows % kBlockVectors][i % kRows] = zero();
    // What the tile will add to and write arrives while its products are summed.
    const float* written = sink.data + column;
    LINNET_UNROLL
    for (int row = 0; row < kRows; ++row, advance(written, sink.row_stride))
      __builtin_prefetch(written);

    const uint8_t* step = product.steps + starts[0];
    const uint8_t* end = product.steps + starts[1];
    const float* block = product.weights + int64_t{starts[0]} * kPanel;
    for (; end - step >= kChains; step += kChains, block += kChains * kPanel)
      add_blocks(staged, step, block, sums, std::make_integer_sequence<int, kChains>());
    for (; kChains > 1 && step != end; ++step, block += kPanel)
      add_block(staged + *step, block, sums[0]);
    LINNET_UNROLL
    for (int i = kBlockVectors * kRows; i < kChains * kBlockVectors * kRows; ++i) {
      Vec& total = sums[0][i / kRows % kBlockVectors][i % kRows];
      total = hn::Add(total, sums[i / kRows / kBlockVectors][i / kRows % kBlockVectors][i % kRows]);
    }
    finish_panel(sums[0], column, product.resumes, sink);
  }
}

constexpr int chains_for(int rows) { return std::clamp(kBusySums / (rows * kBlockVectors), 1, 4); }

template <int... kIndex>
constexpr auto list_tiles(std::integer_sequence<int, kIndex...> /*rows*/) {
  return std::array{std::array{&multiply_tile<kIndex + 1, 1>...},
                    std::array{&multiply_tile<kIndex + 1, chains_for(kIndex + 1)>...}};
}

void multiply_sparse(const sparse::Product& product, const Sink& sink) {
  static constexpr auto kTiles = list_tiles(std::make_integer_sequence<int, kSparseRows>());
  kTiles[product.splits_sums ? 1 : 0][sink.rows.size() - 1](product, sink);
}

}  // namespace

sparse::Routines sparse_routines() { return {kSparseRows, stage_sparse, multiply_sparse}; }

}  // namespace linnet::kernels::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace linnet::kernels {

sparse::Routines sparse::routines_for(Isa isa) {
  // In the order of the enum; null for one that is not built.
  constexpr std::array<Routines (*)(), 6> kBuilders = {
      HWY_CHOOSE_FALLBACK(sparse_routines), HWY_CHOOSE_SSE4(sparse_routines),
      HWY_CHOOSE_NEON(sparse_routines),     HWY_CHOOSE_AVX2(sparse_routines),
      HWY_CHOOSE_AVX3(sparse_routines),     HWY_CHOOSE_WASM(sparse_routines)};
  return kBuilders[static_cast<size_t>(isa)]();
}

}  // namespace linnet::kernels
#endif
