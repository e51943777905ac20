#include "backends/gpu/lower/tiles.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>

#include "backends/gpu/lower/packed_weights.h"

namespace linnet::gpu {
namespace {

// A compute unit, as the model sees it.
constexpr double kRegisters = 65536;
constexpr double kSchedulers = 4;
constexpr double kLoadCycles = 4;    // for a warp to load 16 bytes in each thread
constexpr double kWaitCycles = 600;  // for a load that misses the nearest cache
constexpr double kBytesAlone = 48;   // in a cycle, from the shared cache
constexpr double kBytesInCompany = 24;
constexpr double kCyclesPerMicrosecond = 1700;

constexpr size_t kMostVariants = 4;

double real(int64_t number) { return static_cast<double>(number); }

}  // namespace

std::string Tile::describe() const {
  return fmt::format("{}x{} tile, {} units, {} slices, {} splits, unroll {}", rows, panels,
                     row_units, slices, splits, unroll);
}

TileModel::TileModel(const Traits& traits, Arithmetic arithmetic, double weight_bytes, int64_t taps)
    : arithmetic_(arithmetic),
      weight_bytes_(weight_bytes),
      taps_(real(taps)),
      compute_units_(traits.compute_units),
      max_threads_(std::min(traits.max_threads, arithmetic == Arithmetic::kPlain ? 256 : 512)),
      max_shared_bytes_(traits.max_shared_bytes),
      is_software_(traits.kind == Kind::kSoftware),
      launch_cycles_(traits.launch_us * kCyclesPerMicrosecond) {}

int TileModel::operand_registers(const Tile& tile) const {
  return tile.unroll *
         (4 * tile.rows + tile.panels * std::max(4, static_cast<int>(4 * weight_bytes_)));
}

int TileModel::registers(const Tile& tile) const {
  return 4 * held_rows(tile) * tile.panels + operand_registers(tile) + 3 * tile.rows + 36;
}

bool TileModel::fits(const Tile& tile) const {
  const int count = threads(tile);
  const size_t shared_bytes = size_t{16} * count * held_rows(tile) * tile.panels;
  // A processor that imitates a GPU gains nothing from more threads, and pays for each barrier.
  if (is_software_ && (tile.slices * tile.splits * tile.unroll * tile.panels > 1 || tile.rows > 4))
    return false;
  return count >= (is_software_ ? 8 : 32) && count <= max_threads_ &&
         operand_registers(tile) <= 96 && count * registers(tile) <= kRegisters &&
         (tile.slices == 1 || shared_bytes <= max_shared_bytes_) &&
         (quads() == 1 || tile.rows * tile.panels <= 8);
}

std::vector<Tile> TileModel::candidates() const {
  std::vector<Tile> all = {{}};
  const auto vary = [&](int Tile::* setting, int most) {
    for (Tile tile : std::vector(all)) {
      while ((tile.*setting *= 2) <= most) all.push_back(tile);
    }
  };
  vary(&Tile::rows, 8);
  vary(&Tile::panels, 2);
  vary(&Tile::row_units, quads() == 1 ? 16 : 4);
  vary(&Tile::slices, 32);
  vary(&Tile::unroll, 4);
  vary(&Tile::splits, 16);
  std::erase_if(all, [this](const Tile& tile) { return !fits(tile); });
  return all;
}

// What one warp's step takes from its compute unit.
double TileModel::step_cycles(const Tile& tile) const {
  const double blocks = tile.rows * tile.panels;
  const double loads = kLoadCycles * ((quads() == 1 ? 1 : 1.5) * tile.rows +
                                      tile.panels * std::max(weight_bytes_, 1.0));
  const double decoding = weight_bytes_ < 2 ? 16 * tile.panels : 0;
  const double products = blocks * (arithmetic_ == Arithmetic::kPlain    ? 4
                                    : arithmetic_ == Arithmetic::kHalves ? 4
                                                                         : 20);
  return std::max(loads, products + decoding + 2 * tile.rows) + 4;
}

double TileModel::cycles(const Tile& tile, const ProductSizes& sizes) const {
  const int64_t tile_rows = int64_t{unit_rows(tile)} * tile.row_units;
  const int64_t tile_columns = kPanel * tile.panels;
  const double groups = real(sizes.batches) * real(ceil_div(sizes.rows, tile_rows)) *
                        real(ceil_div(sizes.columns, tile_columns)) * tile.splits;
  const int64_t steps = ceil_div(ceil_div(sizes.depth, int64_t{4} * quads()), tile.splits);
  const double rounds = real(ceil_div(steps, int64_t{tile.slices} * tile.unroll));
  const double warps = threads(tile) / 32.0;
  const double queued = std::ceil(groups / compute_units_);
  const double resident = std::floor(kRegisters / (threads(tile) * registers(tile)));

  const double finishing = held_rows(tile) * tile.panels * (tile.slices > 1 ? 14 : 10) + 10;
  const double working = std::max(queued * warps, is_software_ ? 0 : kSchedulers) *
                         (rounds * tile.unroll * step_cycles(tile) + finishing);
  if (is_software_) return working;
  const double bytes = real(steps) * 4 * quads() *
                       (real(tile_columns) * weight_bytes_ +
                        real(std::min(tile_rows, sizes.rows)) * 4 / std::sqrt(taps_));
  const double fetching =
      bytes * std::max(queued / kBytesAlone, groups / compute_units_ / kBytesInCompany);
  const double waiting = std::ceil(queued / resident) *
                         ((rounds + 1) * kWaitCycles + (tile.slices > 1 ? 8 * tile.slices : 0));
  const double partial_bytes =
      8 * real(sizes.batches) * real(sizes.rows) * real(sizes.columns) * tile.splits;
  const double joining =
      tile.splits > 1 ? launch_cycles_ + partial_bytes / compute_units_ / kBytesInCompany : 0;
  return std::sqrt(working * working + fetching * fetching + waiting * waiting) + joining;
}

std::vector<Tile> TileModel::choose(const std::vector<ProductSizes>& samples) const {
  const std::vector<Tile> all = candidates();
  std::vector<double> costs;  // [tile][sample]; logarithms, so that each sample counts alike
  for (const Tile& tile : all) {
    for (const ProductSizes& sizes : samples)
      costs.push_back(std::log(cycles(tile, sizes) + launch_cycles_));
  }
  constexpr double kLeastGain = 0.2;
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
