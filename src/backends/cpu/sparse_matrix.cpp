#include "backends/cpu/sparse_matrix.h"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <limits>
#include <numeric>

namespace linnet::cpu {
namespace {

using kernels::sparse::kChunk;
using kernels::sparse::kPanel;
using kernels::sparse::kRowStride;

// A kept weight's time, against one of a direct dense product: it has a load for each multiply-add.
constexpr double kWeightCost = 1.35;
// Staging a step of depth takes as long as this many weights of that product.
constexpr double kStagingCost = 8;

// Reads a panel at a time, and finds the blocks that are not all zero.
class PanelScanner {
 public:
  PanelScanner(const SparseMatrix::Sizes& sizes, const SparseMatrix::Reader& read,
               const kernels::KernelTable& table)
      : sizes_(sizes), read_(read), table_(table) {}

  // Calls visit(step, block), in the order of the steps.
  template <typename Visitor>
  void for_kept_blocks(int64_t panel, const Visitor& visit) {
    const Range columns =
        Range{0, sizes_.columns}.intersect({panel * kPanel, (panel + 1) * kPanel});
    blocks_.assign(sizes_.depth() * kPanel, 0.0F);
    for (int64_t tap = 0; tap < sizes_.taps; ++tap) {
      const TapWeights weights = read_(tap, columns);
      table_.copy_matrix(weights.data, weights.channel_stride, weights.column_stride,
                         sizes_.channels, columns.size(), &blocks_[tap * sizes_.channels * kPanel],
                         kPanel);
    }
    for (int64_t step = 0; step < sizes_.depth(); ++step) {
      const std::span<const float> block(&blocks_[step * kPanel], kPanel);
      if (std::ranges::any_of(block, [](float x) { return x != 0; })) visit(step, block);
    }
  }

  bool looks_dense(int64_t panels) {
    constexpr int64_t kSamples = 2;
    constexpr double kDense = 0.9;
    if (read_(0, {0, 1}).data == nullptr) return true;
    int64_t kept = 0;
    for (int64_t sample = 0; sample < kSamples; ++sample)
      for_kept_blocks(sample * panels / kSamples, [&](int64_t, auto) { ++kept; });
    return static_cast<double>(kept) > kDense * static_cast<double>(kSamples * sizes_.depth());
  }

 private:
  const SparseMatrix::Sizes& sizes_;
  const SparseMatrix::Reader& read_;
  const kernels::KernelTable& table_;
  std::vector<float> blocks_;
};

// The same Sink from one of its rows and columns on.
kernels::Sink part_of(kernels::Sink sink, Range rows, Range columns) {
  sink.data += rows.begin * sink.row_stride + columns.begin;
  sink.rows = {0, rows.size()};
  sink.columns = columns.size();
  sink.bias += columns.begin;
  for (kernels::Sink::Operand& addend : sink.addends) {
    if (addend.data != nullptr) addend.data += rows.begin * addend.row_stride + columns.begin;
  }
  if (sink.scale.data != nullptr) sink.scale.data += rows.begin * sink.scale.row_stride;
  return sink;
}

}  // namespace

SparseMatrix::SparseMatrix(const Sizes& sizes, const kernels::KernelTable& table)
    : sizes_(sizes),
      routines_(kernels::sparse::routines_for(table.isa)),
      panel_width_(table.panel_width) {}

std::optional<SparseMatrix> SparseMatrix::pack(const Sizes& sizes, const Reader& read,
                                               double dense_cost, const kernels::KernelTable& table,
                                               Packer& packer) {
  constexpr int64_t kFewestWeights = 2048;
  SparseMatrix matrix(sizes, table);
  const int64_t panels = matrix.panels();
  const double most_blocks = static_cast<double>(sizes.depth()) *
                             (dense_cost * static_cast<double>(sizes.columns) - kStagingCost) /
                             (kWeightCost * kPanel);
  if (sizes.columns < kPanel || sizes.depth() * sizes.columns < kFewestWeights || most_blocks < 1 ||
      sizes.depth() * panels > std::numeric_limits<int32_t>::max()) {
    return std::nullopt;
  }

  PanelScanner scanner(sizes, read, table);
  const int64_t lists = matrix.chunks() * panels;
  const auto list_of = [&](int64_t step, int64_t panel) { return step / kChunk * panels + panel; };
  std::vector<int32_t> starts;
  const auto* blocks = packer.try_pack<int64_t>(1, [&](int64_t* count) {
    if (scanner.looks_dense(panels)) return false;
    starts.resize(lists + 1);
    for (int64_t panel = 0; panel < panels; ++panel)
      scanner.for_kept_blocks(panel, [&](int64_t at, auto) { ++starts[list_of(at, panel) + 1]; });
    std::partial_sum(starts.begin(), starts.end(), starts.begin());
    *count = starts.back();
    return static_cast<double>(*count) <= most_blocks;
  });
  if (blocks == nullptr) return std::nullopt;
  matrix.blocks_ = *blocks;

  // One block of memory holds the weights, then the starts, then the steps.
  const int64_t starts_at = matrix.kept_weights() * int64_t{sizeof(float)};
  const int64_t steps_at = starts_at + (lists + 1) * int64_t{sizeof(int32_t)};
  const auto* packed = packer.pack<uint8_t>(steps_at + matrix.blocks_, [&](uint8_t* bytes) {
    std::ranges::copy(starts, reinterpret_cast<int32_t*>(bytes + starts_at));
    for (int64_t panel = 0; panel < panels; ++panel) {
      scanner.for_kept_blocks(panel, [&](int64_t step, std::span<const float> block) {
        const int64_t index = starts[list_of(step, panel)]++;
        std::ranges::copy(block, reinterpret_cast<float*>(bytes) + index * kPanel);
        bytes[steps_at + index] = static_cast<uint8_t>(step % kChunk);
      });
    }
  });
  matrix.weights_ = reinterpret_cast<const float*>(packed);
  matrix.starts_ = reinterpret_cast<const int32_t*>(packed + starts_at);
  matrix.steps_ = packed + steps_at;
  return matrix;
}

double SparseMatrix::cycles(int64_t rows) const {
  constexpr int64_t kRowsPerFetch = 4;
  return kWeightCost * static_cast<double>(kept_weights()) *
         static_cast<double>(rows + kRowsPerFetch) / static_cast<double>(panel_width_);
}

std::string SparseMatrix::name() const {
  const int64_t all = sizes_.depth() * panels();
  return fmt::format("sparse {}%", (100 * (all - blocks_) + all / 2) / all);
}

void SparseMatrix::stage(const Job& job, Range rows, Range steps, float* staged) const {
  std::array<const float*, kernels::sparse::kMaxTileRows> pointers;
  for (int64_t tap = steps.begin / sizes_.channels; tap * sizes_.channels < steps.end; ++tap) {
    const int64_t first = tap * sizes_.channels;
    const Range mine = steps.intersect({first, first + sizes_.channels});
    job.locate(tap, rows, pointers.data());
    routines_.stage(pointers.data(), rows.size(), mine.begin - first, mine.size(), job.load,
                    staged + (mine.begin - steps.begin));
  }
}

void SparseMatrix::apply(const Job& job, const kernels::Sink& sink) const {
  if (sink.rows.empty() || sink.columns == 0) return;
  alignas(kCacheLine) std::array<float, kernels::sparse::kMaxTileRows * kRowStride> staged;
  const int64_t tiles = ceil_div(sink.rows.size(), tile_rows());
  // All tiles meet one chunk of a part of the weights, and its sums, while they are in the L2
  // cache.
  constexpr int64_t kPartColumns = 1024;
  const int64_t parts = tiles == 1 ? 1 : ceil_div(sink.columns, kPartColumns);
  for (int64_t part = 0; part < parts; ++part) {
    const Range columns = Range{0, sink.columns}.part(part, parts, kPanel);
    const int64_t first_panel = (job.first_column + columns.begin) / kPanel;
    for (int64_t chunk = 0; chunk < chunks(); ++chunk) {
      const Range steps = {chunk * kChunk, std::min((chunk + 1) * kChunk, sizes_.depth())};
      const kernels::sparse::Product product = {.staged = staged.data(),
                                                .starts = starts_ + chunk * panels() + first_panel,
                                                .steps = steps_,
                                                .weights = weights_,
                                                .resumes = chunk > 0,
                                                .splits_sums = job.splits_sums};
      for (int64_t tile = 0; tile < tiles; ++tile) {
        const Range rows = sink.rows.part(tile, tiles);
        stage(job, rows, steps, staged.data());
        const kernels::Sink mine = part_of(sink, rows, columns);
        routines_.multiply(product, chunk + 1 == chunks() ? mine : mine.unfinished());
      }
    }
  }
}

}  // namespace linnet::cpu
