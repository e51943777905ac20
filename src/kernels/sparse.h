// Products with weights of which most blocks are zero.
#pragma once

#include <cstdint>

#include "kernels/kernels.h"

namespace linnet::kernels::sparse {

// A block is one step of depth of a panel of 16 columns: a cache line of weights. The depth is cut
// into chunks, so that a tile of rows stays in the L1 cache while all panels meet it, and so that a
// byte can name a step. Blocks are packed as [chunk][panel][kept step][column] on every machine.
inline constexpr int64_t kPanel = 16;
inline constexpr int64_t kChunk = 256;

// The distance between a tile's staged rows. The odd line keeps them in different cache sets.
inline constexpr int64_t kRowStride = kChunk + kBlock;
inline constexpr int64_t kMaxTileRows = 12;

// A tile of rows times one chunk of the panels that cover the Sink's columns.
struct Product {
  const float* staged = nullptr;    // [row][kRowStride], one for each of the Sink's
  const int32_t* starts = nullptr;  // each panel's first block, and the end of the last
  const uint8_t* steps = nullptr;   // of each block, within its chunk
  const float* weights = nullptr;
  bool resumes = false;  // the Sink's data holds sums to go on from, with their bias
  // Lets a low tile keep several sums for each output. It is faster, but rounds unlike a high one.
  bool splits_sums = false;
};

struct Routines {
  int64_t tile_rows = 0;  // the most
  // Copies `count` steps of each row, from `first` on. A null row stands for zeros.
  void (*stage)(const float* const* rows, int64_t row_count, int64_t first, int64_t count,
                Activation activation, float* staged) = nullptr;
  void (*multiply)(const Product& product, const Sink& sink) = nullptr;
};

Routines routines_for(Isa isa);

}  // namespace linnet::kernels::sparse
