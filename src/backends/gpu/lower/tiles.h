// How a matrix product is shared among threads, and which way is likely to be the fastest.
//
// A unit is 8 threads, or a warp with tensor cores. Each of its threads sums 4 columns of each of a
// few panels, for a few rows, in registers. Operands come straight from the caches: there is no
// barrier in the loop, and a small product is not held up by filling shared memory.
#pragma once

#include <string>
#include <vector>

#include "backends/gpu/device.h"

namespace linnet::gpu {

enum class Arithmetic : uint8_t {
  kPlain,
  kTripleTf32,  // three products on tensor cores, of the factors' high and low bits
  kHalves,      // one of float16 or bfloat16
};

struct Tile {
  int rows = 1;               // that a thread loads
  int panels = 1;             // of a unit
  int row_units = 1;          // of a group
  int slices = 1;             // of the depth, which the units of a group sum in shared memory
  int splits = 1;             // of the depth among groups, which a second kernel sums
  bool is_pipelined = false;  // each step is loaded during the one before

  bool operator==(const Tile&) const = default;
  std::string describe() const;
};

struct ProductSizes {
  int64_t batches = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t depth = 1;
};

class TileModel {
 public:
  // `weight_bytes` is the size of one. Taps read much the same input, so caches hold it.
  // `activates` tells that a function is applied to each input as it is loaded.
  TileModel(const Traits& traits, Arithmetic arithmetic, double weight_bytes, int64_t taps,
            bool activates);

  int quads() const { return arithmetic_ == Arithmetic::kPlain ? 1 : 4; }  // of depth, in a step
  int lanes() const { return 8 * quads(); }                                // threads of a unit
  int unit_rows(const Tile& tile) const { return quads() == 1 ? tile.rows : 8 * tile.rows; }
  int held_rows(const Tile& tile) const { return quads() == 1 ? tile.rows : 2 * tile.rows; }
  int threads(const Tile& tile) const { return lanes() * tile.row_units * tile.slices; }

  double cycles(const Tile& tile, const ProductSizes& sizes) const;

  // A few tiles, of which one is near the best for each of the samples.
  std::vector<Tile> choose(const std::vector<ProductSizes>& samples) const;

 private:
  std::vector<Tile> candidates() const;
  bool fits(const Tile& tile) const;
  int operand_registers(const Tile& tile) const;
  int registers(const Tile& tile) const;
  double step_cycles(const Tile& tile) const;

  Arithmetic arithmetic_;
  double weight_bytes_;
  double taps_;
  bool activates_;
  int compute_units_;
  int max_threads_;
  size_t max_shared_bytes_;
  bool is_software_;
  double launch_cycles_;
};

}  // namespace linnet::gpu
