#include "backends/gpu/lower/tiles.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>

#include "backends/gpu/lower/packed_weights.h"

namespace linnet::gpu {
namespace {

// A compute unit, as the model sees it. The cycles are fitted to times on an H200.
constexpr double kRegisters = 65536;
constexpr double kWaitCycles = 265;  // for a step's loads
constexpr double kPipelinedWaitCycles = 180;
constexpr double kBytesAlone = 150;  // in a cycle, from the shared cache
constexpr double kBytesInCompany = 62;
constexpr double kCyclesPerMicrosecond = 1700;

struct StepCosts {
  double block;  // for each row and panel of a thread
  double row;
  double weight_byte;
  double exchange;  // for each quad of sums that goes through shared memory
};

// In the order of Arithmetic.
constexpr std::array<StepCosts, 3> kStepCosts = {
    {{5.7, 2, 1.3, 7}, {17, 4.2, 3, 2}, {2.8, 6.4, 1.4, 2}}};

constexpr size_t kMostVariants = 4;

double real(int64_t number) { return static_cast<double>(number); }

}  // namespace

std::string Tile::describe() const {
  return fmt::format("{}x{}, {} units, {} slices, {} splits{}", rows, panels, row_units, slices,
                     splits, is_pipelined ? ", pipelined" : "");
}

TileModel::TileModel(const Traits& traits, Arithmetic arithmetic, double weight_bytes, int64_t taps,
                     bool activates)
    : arithmetic_(arithmetic),
      weight_bytes_(weight_bytes),
      taps_(real(taps)),
      activates_(activates),
      compute_units_(traits.compute_units),
      max_threads_(std::min(traits.max_threads, arithmetic == Arithmetic::kPlain ? 256 : 512)),
      max_shared_bytes_(std::min<size_t>(traits.max_shared_bytes,
                                         arithmetic == Arithmetic::kPlain ? 16 << 10 : 48 << 10)),
      is_software_(traits.kind == Kind::kSoftware),
      launch_cycles_(traits.launch_us * kCyclesPerMicrosecond) {}

int TileModel::operand_registers(const Tile& tile) const {
  return (tile.is_pipelined ? 2 : 1) *
         (4 * tile.rows + tile.panels * std::max(4, static_cast<int>(4 * weight_bytes_)));
}

int TileModel::registers(const Tile& tile) const {
  return 4 * held_rows(tile) * tile.panels + operand_registers(tile) + 3 * tile.rows + 36;
}

bool TileModel::fits(const Tile& tile) const {
  const int count = threads(tile);
  const size_t shared_bytes = size_t{16} * count * held_rows(tile) * tile.panels;
  // A processor that imitates a GPU gains nothing from more threads, and pays for each barrier.
  if (is_software_ &&
      (tile.slices * tile.splits * tile.panels > 1 || tile.is_pipelined || tile.rows > 4))
    return false;
  // These were measured, and are slower than the model has it.
  if (arithmetic_ == Arithmetic::kHalves && !tile.is_pipelined) return false;
  if (arithmetic_ == Arithmetic::kPlain && tile.panels > tile.rows) return false;
  return count >= (is_software_ ? 8 : 32) && count <= max_threads_ &&
         operand_registers(tile) <= 96 && count * registers(tile) <= kRegisters &&
         (tile.slices == 1 || shared_bytes <= max_shared_bytes_) && tile.rows * tile.panels <= 8;
}

std::vector<Tile> TileModel::candidates() const {
  std::vector<Tile> all = {{}, {.is_pipelined = true}};
  const auto vary = [&](int Tile::* setting, int most) {
    for (Tile tile : std::vector(all)) {
      while ((tile.*setting *= 2) <= most) all.push_back(tile);
    }
  };
  vary(&Tile::rows, quads() == 1 ? 8 : 4);
  vary(&Tile::panels, 2);
  vary(&Tile::row_units, quads() == 1 ? 16 : 4);
  vary(&Tile::slices, 32);
  vary(&Tile::splits, 16);
  std::erase_if(all, [this](const Tile& tile) { return !fits(tile); });
  return all;
}

// What one warp's step takes from its compute unit.
double TileModel::step_cycles(const Tile& tile) const {
  const StepCosts& costs = kStepCosts[static_cast<size_t>(arithmetic_)];
  const double decoding = weight_bytes_ < 2 ? 16 : 0;
  return costs.block * tile.rows * tile.panels + (costs.row + (activates_ ? 4 : 0)) * tile.rows +
         (costs.weight_byte * weight_bytes_ + decoding) * tile.panels + 4;
}

// The units' work, one warp's chain of waits and the traffic overlap, but not wholly. The last
// groups run with little company.
double TileModel::cycles(const Tile& tile, const ProductSizes& sizes) const {
  const int64_t tile_rows = int64_t{unit_rows(tile)} * tile.row_units;
  const int64_t tile_columns = kPanel * tile.panels;
  const double groups = real(sizes.batches) * real(ceil_div(sizes.rows, tile_rows)) *
                        real(ceil_div(sizes.columns, tile_columns)) * tile.splits;
  const int64_t steps = ceil_div(ceil_div(sizes.depth, int64_t{4} * quads()), tile.splits);
  const double rounds = real(ceil_div(steps, tile.slices));
  const double warps = threads(tile) / 32.0;
  const double queued = std::max(std::ceil(groups / compute_units_), 1.0);
  const double resident =
      std::min({std::floor(kRegisters / (threads(tile) * registers(tile))), 32.0, queued});

  const double exchange =
      tile.slices > 1 ? kStepCosts[static_cast<size_t>(arithmetic_)].exchange : 0;
  const double warp_cycles =
      rounds * step_cycles(tile) + (6.5 + exchange) * held_rows(tile) * tile.panels + 10;
  if (is_software_) return queued * warps * warp_cycles;
  const double working = queued * (warps * warp_cycles + 8) * (1 + 1 / (resident * warps));
  const double one_group = rounds * (tile.is_pipelined ? kPipelinedWaitCycles : kWaitCycles) +
                           1.8 * warp_cycles + 3 * tile.slices;
  const double waiting = std::ceil(queued / resident) * one_group;
  const double bytes =
      real(steps) * 4 * quads() *
      (real(tile_columns) * weight_bytes_ + real(std::min(tile_rows, sizes.rows)) * 4 / taps_);
  const double fetching =
      bytes * std::max(queued / kBytesAlone, groups / compute_units_ / kBytesInCompany);
  const double partial_bytes =
      16 * real(sizes.batches) * real(sizes.rows) * real(sizes.columns) * tile.splits;
  const double joining =
      tile.splits > 1 ? launch_cycles_ + partial_bytes / compute_units_ / kBytesInCompany : 0;
  return std::sqrt(working * working + fetching * fetching + waiting * waiting) + 0.7 * one_group +
         joining;
}

std::vector<Tile> TileModel::choose(const std::vector<ProductSizes>& samples) const {
  const std::vector<Tile> all = candidates();
  std::vector<double> costs;  // [tile][sample]; logarithms, so that each sample counts alike
  for (const Tile& tile : all) {
    for (const ProductSizes& sizes : samples)
      costs.push_back(std::log(cycles(tile, sizes) + launch_cycles_));
  }
  constexpr double kLeastGain = 0.1;
  std::vector<Tile> chosen;
  std::vector<double> best(samples.size(), std::numeric_limits<int>::max());
  while (chosen.size() < kMostVariants) {
    std::vector<double> gains(all.size());
    for (size_t entry = 0; entry < costs.size(); ++entry)
      gains[entry / samples.size()] += std::max(0.0, best[entry % samples.size()] - costs[entry]);
    const size_t winner = std::ranges::max_element(gains) - gains.begin();
    if (gains[winner] < kLeastGain) break;
    chosen.push_back(all[winner]);
    for (size_t sample = 0; sample < samples.size(); ++sample)
      best[sample] = std::min(best[sample], costs[winner * samples.size() + sample]);
  }
  return chosen;
}

}  // namespace linnet::gpu
