// The memory that a program's kernels read their weights from.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <vector>

#include "base/arena.h"

namespace linnet {

class PackedWeights {
 public:
  using Block = std::span<const std::byte>;

  std::vector<Block> blocks;  // in the order in which kernels asked; null where a fill gave up
  std::vector<size_t> uses;   // the blocks that each step reads, step after step
  Arena memory;
};

}  // namespace linnet
