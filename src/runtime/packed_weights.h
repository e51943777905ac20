// The memory that a program's kernels read their weights from.
#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "base/arena.h"
#include "runtime/residency.h"

namespace linnet {

class PackedWeights {
 public:
  using Block = std::span<const std::byte>;

  // In the order in which kernels asked for them. The data is null where a fill gave up.
  std::vector<Block> blocks;
  // Equal only if `blocks` are, in any process. Empty unless they are in the cache.
  std::string key;

  // The blocks lie in one of these.
  Arena memory;
  std::shared_ptr<const void> file;
  std::shared_ptr<const PackedWeights> base;

  std::unique_ptr<Residency> residency;  // null without a cap
};

}  // namespace linnet
